//go:build peers

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

var passwordKills = flag.Int("password-kills", 5, "how many runs TestPeerAKilledPasswordChangeIsFinished kills")

const oldPassword, newPassword = "factory-set", "chosen-by-us"

// A tap stands before an ipmi_sim, which counts nothing itself, and watches the logins go by.
type tap struct {
	*ipmisim.BMC
	front net.PacketConn

	mu sync.Mutex
	// begun are the logins that got as far as the BMC's challenge, and accepted those that it took.
	begun, accepted map[string]bool
	refused         int
	// onPacket, if set, is called before each packet is passed on, in either direction.
	onPacket func()
}

func newTap(t *testing.T) *tap {
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &tap{
		BMC:   ipmisim.Start(t, ipmisim.Config{Password: oldPassword, NoChassis: true}),
		front: front, begun: map[string]bool{}, accepted: map[string]bool{},
	}
	t.Cleanup(func() { _ = front.Close() })
	go p.serve()
	return p
}

func (p *tap) serve() {
	backs := map[string]net.Conn{}
	for buf := make([]byte, 1500); ; {
		n, client, err := p.front.ReadFrom(buf)
		if err != nil {
			return
		}
		if backs[client.String()] == nil {
			back, err := net.Dial("udp", p.Addr().String())
			if err != nil {
				return
			}
			defer back.Close()
			backs[client.String()] = back
			go p.passReplies(back, client)
		}
		p.note(buf[:n])
		_, _ = backs[client.String()].Write(buf[:n])
	}
}

func (p *tap) passReplies(back net.Conn, client net.Addr) {
	for buf := make([]byte, 1500); ; {
		n, err := back.Read(buf)
		if err != nil {
			return
		}
		p.note(buf[:n])
		_, _ = p.front.WriteTo(buf[:n], client)
	}
}

func (p *tap) note(packet []byte) {
	const rakp2, rakp3, rakp4, wrongPassword = 0x13, 0x14, 0x15, 0x0F
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onPacket != nil {
		p.onPacket()
	}
	if len(packet) < 24 || packet[4] != 0x06 {
		return
	}
	switch kind, status, session := packet[5], packet[17], string(packet[20:24]); {
	case kind == rakp2:
		p.begun[session] = true
	case kind == rakp4 && status == 0:
		p.accepted[session] = true
	case kind == rakp3 && status == wrongPassword: // the client is the first to know
		p.refused++
	}
}

// logins returns how many failed over a wrong password, and how many didn't succeed for any reason, such as a kill.
func (p *tap) logins() (wrong, unfinished int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refused, len(p.begun) - len(p.accepted)
}

func (p *tap) setOnPacket(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onPacket = do
}

// killAt kills the run just before that packet is passed on, and returns once the run has ended.
func (p *tap) killAt(run *process, packet int) {
	p.setOnPacket(func() {
		packet--
		if packet == 0 {
			run.kill()
		}
	})
	<-run.ended
	p.setOnPacket(nil)
}

// takes asks ipmitool, which goes round the tap.
func (p *tap) takes(t *testing.T, password string) bool {
	ipmitool, err := exec.LookPath("ipmitool")
	require.NoError(t, err, "install it with: apt-get install ipmitool")
	return exec.Command(ipmitool, "-I", "lanplus", "-C", "3", "-H", p.Address, "-p", strconv.Itoa(p.Port),
		"-U", p.User, "-P", password, "mc", "info").Run() == nil
}

func newTappedSite(t *testing.T, password string, count int) (*site, []*tap) {
	text := fmt.Sprintf("name: tapped\ndefaults:\n  bmc: {user: admin, password: %s, previous_password: %s}\nnodes:\n",
		password, oldPassword)
	var taps []*tap
	for i := range count {
		taps = append(taps, newTap(t))
		text += fmt.Sprintf("  - {name: w%d, bmc: %q}\n", i+1, taps[i].front.LocalAddr())
	}
	s := &site{t: t, inventory: filepath.Join(t.TempDir(), "inventory.yaml")}
	write(t, s.inventory, text)
	return s, taps
}

func TestPeerIpmitoolLogsInWithTheNewPassword(t *testing.T) {
	t.Parallel()
	s, taps := newTappedSite(t, newPassword, 2)
	s.run(0, "bmc", "password", "--all", "--plan")
	s.run(0, "bmc", "password", "--all", "--yes")
	s.run(0, "bmc", "password", "--all", "--plan", "--detailed-exitcode")
	for _, p := range taps {
		assert.True(t, p.takes(t, newPassword))
		assert.False(t, p.takes(t, oldPassword))
		wrong, unfinished := p.logins()
		assert.Zero(t, wrong+unfinished)
	}
	s.edit(newPassword, "misremembered")
	s.run(3, "bmc", "password", "w1", "--yes")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		wrong, _ := taps[0].logins()
		assert.Equal(c, 1, wrong, "the tap sees a login fail")
	}, patience, 10*time.Millisecond)
}

// ipmi_sim says yes to 20 bytes, and keeps 16.
func TestPeerAPasswordThatIsCutShortIsTakenBack(t *testing.T) {
	t.Parallel()
	s, taps := newTappedSite(t, "twenty-bytes-exactly", 2)
	assert.Contains(t, s.run(1, "bmc", "password", "--all", "--yes"), "the previous one was put back")
	for _, p := range taps {
		assert.True(t, p.takes(t, oldPassword))
	}
}

func TestPeerAKilledPasswordChangeIsFinished(t *testing.T) {
	t.Parallel()
	// A whole run shows how many packets the canary's BMC and another get, and how long it all takes.
	s, taps := newTappedSite(t, newPassword, 3)
	packets := make([]int, len(taps))
	for i, p := range taps {
		p.setOnPacket(func() { packets[i]++ })
	}
	began := time.Now()
	s.run(0, "bmc", "password", "--all", "--yes")
	took := time.Since(began)
	for _, p := range taps {
		p.setOnPacket(nil)
	}
	for i := range *passwordKills {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(i), 623))
			var s *site
			var taps []*tap
			// A run that ends before its kill doesn't count.
			for tries, killed := 0, false; !killed; tries++ {
				s, taps = newTappedSite(t, newPassword, 3)
				run := s.start("bmc", "password", "--all", "--yes", "--json")
				switch which := random.IntN(len(taps)); i % 3 {
				case 0:
					run.awaitLines(1 + i/3%(1+3*eventsOfAChange) - tries)
				case 1: // the later half of the packets holds the change and its proof
					taps[which].killAt(run, packets[which]-random.IntN(packets[which]/2+tries))
				case 2:
					timer := time.AfterFunc(time.Duration(random.Int64N(int64(took))), run.kill)
					<-run.ended
					timer.Stop()
				}
				run.kill()
				killed = !run.cmd.ProcessState.Exited()
				if !killed {
					run.exits(0)
				}
			}
			changed := 0
			for _, p := range taps {
				if p.takes(t, newPassword) {
					changed++
				} else {
					require.True(t, p.takes(t, oldPassword) || p.takes(t, newPassword), "it takes neither password")
				}
			}
			t.Logf("killed with %d of 3 changed", changed)

			s.run(0, "bmc", "password", "--all", "--yes")
			s.run(0, "bmc", "password", "--all", "--plan", "--detailed-exitcode")
			for _, p := range taps {
				require.True(t, p.takes(t, newPassword))
				wrong, unfinished := p.logins()
				assert.Zero(t, wrong)
				assert.LessOrEqual(t, unfinished, 1, "only the kill may cut a login short")
			}
		})
	}
}
