package sim

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const stepTime = 1500 * time.Millisecond

// Typo at the end of a workflow's command makes it fail.
const Typo = "-typo"

type hosts struct{ p *Process }

func (h hosts) Host(n *inventory.Node) driver.Host { return host{p: h.p, node: n, address: n.Address} }

func (h hosts) Installer(n *inventory.Node, address, hostKey string) driver.Host {
	return host{p: h.p, node: n, address: address, installerKey: hostKey}
}

// host is a login to whichever machine is at the address.
type host struct {
	p       *Process
	node    *inventory.Node
	address string
	// installerKey is set for an in-memory system.
	installerKey string
}

func (h host) key() string { return "ssh " + h.node.Name }

// login returns a call that runs do on the machine, if it answers with the right host key.
func (h host) login(do func(*Machine) error) func() error {
	pinned := h.p.loop.Store.Latest(context.Background()).Nodes[h.node.Name].HostKey
	return func() error {
		m := h.p.w.machineAt(h.address)
		switch {
		case m == nil || !m.on || m.DeadSSH || m.system == firmware:
			return silent("SSH")
		case h.installerKey != "" && (m.system != inMemorySystem || h.installerKey != m.bootID()):
			return silent("the in-memory system")
		case h.installerKey == "" && (m.system != ownSystem || pinned != "" && pinned != m.hostKey):
			return errors.New("its host key has changed")
		}
		return do(m)
	}
}

func (h host) ask(ctx context.Context, do func(*Machine) error) error {
	return h.p.ask(ctx, h.key(), h.login(do))
}

func (h host) change(ctx context.Context, do func(*Machine) error) error {
	return h.p.change(ctx, h.key(), h.login(do))
}

func (h host) Connect(ctx context.Context) error {
	return h.ask(ctx, func(*Machine) error { return nil })
}

func (h host) Scan(ctx context.Context) (ssh.HostKey, error) {
	return ssh.HostKey{Key: "key", Known: true}, h.Connect(ctx)
}

func (h host) Facts(ctx context.Context) (facts fleet.Host, err error) {
	err = h.ask(ctx, func(m *Machine) error {
		facts.BootID = m.bootID()
		if m.system == ownSystem {
			facts.Mark, facts.MarkedAs = m.mark, m.markedAs
		}
		if m.system == inMemorySystem || !m.w.HidesIdentity {
			facts.Identity = m.identity()
		}
		return nil
	})
	return facts, err
}

func (h host) Mark(ctx context.Context, storeID string, take bool) (owner string, err error) {
	err = h.change(ctx, func(m *Machine) error {
		if take || m.mark == "" || m.mark == storeID {
			h.p.judge(h.node.Name, m, "mark")
			if take && m.mark != "" && m.mark != storeID {
				m.owed, m.held = "", nil // the operator has taken another store's machine as it is
				m.allowAgain(Configure)  // and this store has no record of those steps
			}
			m.mark, m.markedAs = storeID, h.node.Name
		}
		owner = m.mark
		return nil
	})
	return owner, err
}

// Run knows the commands that stop a machine, and a health check called well. Others do nothing.
func (h host) Run(ctx context.Context, c ssh.Command) error {
	reboots := strings.HasSuffix(c.Script, "reboot")
	if !reboots && !strings.HasSuffix(c.Script, "poweroff") {
		return h.ask(ctx, func(m *Machine) error {
			if c.Script == "well" && m.Sick {
				return &ssh.ExitError{Status: 1}
			}
			return nil
		})
	}
	return h.change(ctx, func(m *Machine) error {
		if rest, echoes := strings.CutPrefix(c.Script, "echo '"); echoes && c.Output != nil {
			line, _, _ := strings.Cut(rest, "'")
			c.Output(line, false)
		}
		j := h.p.judge(h.node.Name, m, "shutdown over SSH")
		j.stop(true)
		j.rebootForTask()
		m.shutDown(reboots)
		return silent("SSH")
	})
}

// A job is a detached command. It outlives the rackhand that started it, and its outcome outlives a reboot.
type job struct {
	script string
	pass   int
	ended  bool
	err    error
}

func (h host) RunOnce(ctx context.Context, id string, c ssh.Command) error {
	var (
		j       *job
		machine *Machine
	)
	err := h.change(ctx, func(m *Machine) error {
		if m.jobs[id] == nil {
			m.startJob(id, c.Script, h.p.judge(h.node.Name, m, "run "+c.Script).runStep(c.Script))
		}
		j, machine = m.jobs[id], m
		return nil
	})
	for ended := false; err == nil && !ended; {
		if err = sleep(ctx, stepTime/3); err != nil {
			break
		}
		err = h.ask(ctx, func(m *Machine) error {
			if m.jobs[id] != j {
				return fault.As(fault.Transient, ssh.ErrNoStatus)
			}
			ended = j.ended
			return j.err
		})
	}
	if ctx.Err() != nil && j != nil {
		// An interruption or a time-out kills the command. Being killed doesn't.
		_ = h.p.ask(context.WithoutCancel(ctx), h.key(), func() error {
			if !j.ended && !machine.DeadSSH {
				delete(machine.jobs, id)
			}
			return nil
		})
	}
	return err
}

func (m *Machine) startJob(id, script string, ended func(ok bool)) {
	j := &job{script: m.inPass(script), pass: m.pass}
	m.jobs[id] = j
	m.w.later(m, stepTime, func() {
		switch {
		case m.jobs[id] != j:
		case m.CrashesInSteps:
			m.w.logf("%s crashes", m)
			m.w.lastAccident = time.Now()
			m.reset()
		default:
			j.ended = true
			if strings.HasSuffix(script, Typo) {
				j.err = &ssh.ExitError{Status: 127, Last: "command not found"}
			}
			ended(j.err == nil)
		}
	})
}

func (h host) Output(ctx context.Context, _ string, _ map[string]string) (string, error) {
	return "", h.Connect(ctx)
}

func (h host) Upload(ctx context.Context, _ string, _ fs.FileMode, _ io.Reader) error {
	return h.change(ctx, func(m *Machine) error {
		h.p.judge(h.node.Name, m, "upload")
		return nil
	})
}

func (h host) UploadAs(ctx context.Context, _, to string, mode fs.FileMode, r io.Reader) error {
	return h.Upload(ctx, to, mode, r)
}

func (h host) Unit(ctx context.Context, _ string) (ssh.UnitState, error) {
	return ssh.UnitState{Active: true}, h.Connect(ctx)
}

// HasKeyOf goes by a known_hosts file that has each machine's key under its true address.
func (h host) HasKeyOf(_ context.Context, address string) bool { return h.address == address }

func (host) Terminal(context.Context, string, int, int) (*ssh.Terminal, error) {
	return nil, errors.New("the simulation has no terminals")
}

func (host) PublicKeys(context.Context) ([]string, error) {
	return []string{"ssh-ed25519 AAAA operator"}, nil
}

func (h host) Node() *inventory.Node     { return h.node }
func (host) Proxy() ssh.Proxy            { return nil }
func (host) Redirected() bool            { return false }
func (host) Check(context.Context) error { return nil }
func (host) Pin() error                  { return nil }
func (host) Trust(string) error          { return nil }
func (host) Drop()                       {}
func (host) ResetAuth()                  {}

// isRunning reports whether the command runs now, as a part of the present pass through the workflow.
func (m *Machine) isRunning(script string) bool {
	for _, j := range m.jobs {
		if j.script == script && j.pass == m.pass && !j.ended {
			return true
		}
	}
	return false
}
