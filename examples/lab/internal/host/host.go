// Package host simulates a server: an SSH server that comes and goes with the power, a shell with a closed
// table of programs, and systemd units. It runs no program of the real machine, and keeps its files in one folder.
package host

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// Config describes a server.
type Config struct {
	Name          string
	Dir           string // holds its files and host key, which outlive it
	Address       string // host:port of its SSH server
	UUID, Serial  string
	AuthorizedKey ssh.PublicKey
	Password      string // empty: keys only
	BootTime      time.Duration
	CPUs          int   // 4 if zero
	Memory        int64 // bytes; 8 GiB if zero
	Units         map[string]Unit

	Disks []Disk
	MACs  []string
	// Blank says that it comes with no system. Otherwise there is one, on the first disk if it has any.
	Blank bool
	// Firmware is called at each power-on and reboot, with a context that ends with the power.
	// If it is nil or returns nil, the host boots from disk.
	Firmware func(ctx context.Context) *Memory
	// Console gets what the host writes to its serial port. It may be nil, and must not block.
	Console io.Writer
	// RestartBMC is what ipmitool on the host calls. It may be nil.
	RestartBMC func()
	// Etcdutl is that program, with the machine's files and the words after its name. It may be nil.
	Etcdutl func(h *Host, args []string, stdout io.Writer) error
}

// Faults describes what SetFault can switch on.
var Faults = map[string]string{
	"ssh-dead":      "the SSH server of the system on its disk is down",
	"host-key":      "the SSH server shows another host key",
	"no-boot":       "the host powers on but does not boot",
	"crash-loop":    "its services crash and restart for ever",
	"low-memory":    "the host has only 128 MiB of memory",
	"mirror-failed": "the second disk of its mirror drops out of the array",
	"slow-disk":     "its disks write only 1 MiB a second",
	"bad-memory":    "memtester finds a bad bit",

	"disk-frozen":   "its ATA drives are frozen, and refuse to erase",
	"disk-password": "its ATA drives are locked with somebody else's password",
	"erase-ignored": "its drives report that they have erased, and keep the data",
	"erase-fails":   "its drives report that their erase has failed",
	"erase-stalls":  "its drives' own erase doesn't end until this is cleared",
}

// Host is a simulated server.
type Host struct {
	config        Config
	root, ramRoot *os.Root // the files of the installed system, and of an in-memory one
	otherKey      ssh.Signer
	owners        owners
	drives        map[string]*drive // by the serial of each disk
	writing       sync.Mutex        // held during a write to a disk

	power  sync.Mutex // held while the power changes
	closed bool

	mu      sync.Mutex
	system  *system    // nil when off
	key     ssh.Signer // of the system that booted last
	boots   int
	faults  map[string]bool
	changed chan struct{} // closed and replaced when faults change
}

// New returns a server that is switched off.
func New(config Config) (*Host, error) {
	if config.Name == "" || config.Dir == "" {
		return nil, errors.New("a simulated host needs a name and a folder")
	}
	if config.Console == nil {
		config.Console = io.Discard
	}
	if config.CPUs == 0 {
		config.CPUs = 4
	}
	if config.Memory == 0 {
		config.Memory = 8 << 30
	}
	h := &Host{config: config, faults: map[string]bool{}, changed: make(chan struct{})}
	if err := h.install(); err != nil {
		return nil, fmt.Errorf("host %s: %w", config.Name, err)
	}
	return h, nil
}

func (h *Host) install() error {
	probe, err := net.Listen("tcp", h.config.Address)
	if err != nil {
		return err
	}
	probe.Close()
	if err := h.makeDisks(); err != nil {
		return err
	}
	if h.key, err = loadKey(filepath.Join(h.config.Dir, "host_key")); err != nil {
		return err
	}
	if h.otherKey, err = loadKey(filepath.Join(h.config.Dir, "other_host_key")); err != nil {
		return err
	}
	if h.root, err = openRoot(h.Path("/")); err != nil {
		return err
	}
	if h.ramRoot, err = openRoot(filepath.Join(h.config.Dir, "memory")); err != nil {
		h.root.Close()
	}
	return err
}

func loadKey(file string) (ssh.Signer, error) {
	seed, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		seed = make([]byte, ed25519.SeedSize)
		rand.Read(seed)
		err = os.WriteFile(file, seed, 0o600)
	}
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not a host key; delete it", file)
	}
	return ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed))
}

// Path is where a file of the installed system really is. A relative path starts at its home.
func (h *Host) Path(guestPath string) string {
	return filepath.Join(h.config.Dir, "fs", absolute(home, guestPath))
}

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// HostKey is the key that the SSH server shows now.
func (h *Host) HostKey() ssh.PublicKey { return h.signer().PublicKey() }

func (h *Host) signer() ssh.Signer {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.faults["host-key"] {
		return h.otherKey
	}
	return h.key
}

// Powered reports whether the power is on.
func (h *Host) Powered() bool { return h.running() != nil }

func (h *Host) running() *system {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.system
}

// PowerOn starts to boot, unless the power is already on.
func (h *Host) PowerOn() {
	h.power.Lock()
	defer h.power.Unlock()
	h.on()
}

// AwaitBoot returns once the present boot has ended, well or badly.
func (h *Host) AwaitBoot() {
	if s := h.running(); s != nil {
		<-s.booted
	}
}

func (h *Host) on() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.system == nil && !h.closed {
		h.system = newSystem(h)
		h.system.tasks.Go(h.system.boot)
	}
}

// PowerOff cuts the power. When it returns, the host's connections, processes and units are gone.
func (h *Host) PowerOff() {
	h.power.Lock()
	defer h.power.Unlock()
	h.off()
}

func (h *Host) off() {
	if s := h.running(); s != nil {
		s.halt()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.system = nil
	}
}

// SoftOff presses the power button: the host shuts down in a moment.
func (h *Host) SoftOff() {
	if s := h.running(); s != nil {
		s.shutDown(false)
	}
}

// Close switches the host off for good.
func (h *Host) Close() error {
	h.power.Lock()
	defer h.power.Unlock()
	h.off()
	h.closed = true
	return errors.Join(h.owners.close(), h.root.Close(), h.ramRoot.Close())
}

// SetFault switches one of Faults on or off.
func (h *Host) SetFault(name string, on bool) error {
	if Faults[name] == "" {
		return fmt.Errorf("no host fault is called %q; there are %s", name,
			strings.Join(slices.Sorted(maps.Keys(Faults)), ", "))
	}
	h.mu.Lock()
	was, s := h.faults[name], h.system
	h.faults[name] = on
	close(h.changed)
	h.changed = make(chan struct{})
	h.mu.Unlock()
	if s != nil && was != on && (name == "ssh-dead" || name == "host-key") {
		s.sshd.restart()
	}
	return nil
}

// fault reports whether a fault is on, with a channel that closes when that may have changed.
func (h *Host) fault(name string) (on bool, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults[name], h.changed
}
