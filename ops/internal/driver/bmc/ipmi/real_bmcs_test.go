package ipmi

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"

	core "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
)

// oneAtATime is a link to a BMC that takes that long over each packet, repeats included.
func oneAtATime(t *testing.T, to net.Addr, each time.Duration) string {
	near, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	far, err := net.Dial("udp", to.String())
	require.NoError(t, err)
	ended := make(chan struct{})
	t.Cleanup(func() { near.Close(); far.Close(); <-ended })
	go func() {
		defer close(ended)
		buffer := make([]byte, 1500)
		for n, from, err := near.ReadFrom(buffer); err == nil; n, from, err = near.ReadFrom(buffer) {
			time.Sleep(each)
			_, _ = far.Write(buffer[:n])
			_ = far.SetReadDeadline(time.Now().Add(each))
			if n, err := far.Read(buffer); err == nil {
				_, _ = near.WriteTo(buffer[:n], from)
			}
		}
	}()
	return near.LocalAddr().String()
}

func TestASlowBMCIsNotFloodedWithRepeats(t *testing.T) {
	f := startFake(t, hooks{})
	address := oneAtATime(t, f.LocalAddr(), 700*time.Millisecond)
	c := testNetwork(t).Controller(testNode(t, address, "admin", "secret", 5*time.Second))
	requirePower(t, c, fleet.PowerOff)
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	assert.Equal(t, 1, f.logins())
}

func TestBMCKey(t *testing.T) {
	f := serveFake(t, hooks{}, core.New(core.DeviceInfo{}, [16]byte{1}, mock.New(), core.WithKG([]byte("key"))))
	with := func(kg string, timeout time.Duration) bmc.Controller {
		inv, err := inventory.Parse("rack.yaml", fmt.Appendf(nil,
			"nodes: [{name: n, timeouts: {bmc: %s}, bmc: {address: %q, user: admin, password: secret, kg: %s}}]",
			timeout, f.LocalAddr(), kg))
		require.NoError(t, err)
		return testNetwork(t).Controller(inv.Nodes[0])
	}
	requirePower(t, with("key", patient), fleet.PowerOff)
	requirePower(t, with(`"0x6b657900"`, patient), fleet.PowerOff)
	requireFault(t, with("null", 2*brief), fault.Permanent, "Set bmc.kg")
	requireFault(t, with(`"0xnope"`, patient), fault.Permanent, "hex digits")
}

// void is a network that loses every packet, so that none leaves this machine.
type void struct {
	dial.Direct
	net.PacketConn
}

func (v *void) ListenPacket(context.Context) (_ net.PacketConn, err error) {
	v.PacketConn, err = net.ListenPacket("udp", "127.0.0.1:0")
	return v, err
}

func (*void) WriteTo(p []byte, _ net.Addr) (int, error) { return len(p), nil }

func TestASilentBMCThatSpeaksRedfishIsNamed(t *testing.T) {
	for answers, want := range map[bool]string{true: "redfish://[::1],", false: "that IPMI over LAN is on"} {
		n := NewNetwork(&void{})
		n.UseRedfishProbe(func(_ context.Context, host string, _ time.Duration) bool { return answers && host == "::1" })
		requireFault(t, n.Controller(testNode(t, "::1", "admin", "secret", brief)), fault.Transient, want)
		require.NoError(t, n.Close())
	}
}
