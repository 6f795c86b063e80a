package sim

import (
	"fmt"
	"maps"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

const (
	bootTime     = 2 * time.Second
	shutdownTime = time.Second
)

// A system is what a machine that is on runs.
type system int

const (
	firmware system = iota
	ownSystem
	inMemorySystem
)

// Content is what a disk holds.
type Content int

// The contents.
const (
	Blank     Content = iota
	OtherData         // which nobody may erase unasked, and which doesn't boot
	partImage
	wholeImage // that has never been booted
	Installed
)

// Faults are what may be wrong with a machine. Change them inside World.Accident.
type Faults struct {
	DeadBMC, DeadSSH, Sick, IgnoresShutdown bool
	// StartFails keeps its cluster's service from starting.
	StartFails bool
	// CrashesInSteps reboots it in the middle of every command of a workflow.
	CrashesInSteps bool
	// Usurped makes its member's endpoint answer for another cluster.
	Usurped bool
	// HidesService keeps rackhand, and nobody else, from reaching its member.
	HidesService bool
	// DropsBIOSChanges has its BMC take a change, and never apply it.
	DropsBIOSChanges bool
}

// Machine is a server. Its methods and fields may be used only inside World.Accident.
type Machine struct {
	Faults
	// Address is its host's. BMCName is a host name for its BMC's address.
	Address, BMC, BMCName string
	Serial                string

	w        *World
	on       bool
	stopping bool // it has been told to shut down, and will
	system   system
	boots    int
	upSince  time.Time
	nextBoot bmc.Device
	grant    *grant
	password bmc.Password

	bios
	virtualDrive

	disk  Content
	proof string
	files

	serviceRuns bool
	promises
}

// files are what its own system keeps on the disk.
type files struct {
	hostKey        string
	mark, markedAs string
	jobs           map[string]*job
	data           *member // of a cluster
	staged         *staged
}

// AddMachine adds a machine that is off.
func (w *World) AddMachine(disk Content) *Machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(w.machines) + 1
	m := &Machine{
		Address: fmt.Sprint("192.0.2.", n), BMC: fmt.Sprint("198.51.100.", n), BMCName: fmt.Sprintf("bmc%d.example", n),
		Serial: fmt.Sprint("SN-", n), w: w, bios: newBIOS(),
	}
	m.SetDisk(disk)
	w.machines = append(w.machines, m)
	return m
}

func (m *Machine) String() string { return "machine " + m.Address }

// SetDisk replaces all that the disk holds.
func (m *Machine) SetDisk(content Content) {
	m.disk, m.proof, m.files = content, "", files{jobs: map[string]*job{}}
	m.forgetSteps()
}

// HasUnfinishedInstall reports whether an image has been written in part or whole, and never booted.
func (m *Machine) HasUnfinishedInstall() bool { return m.disk == partImage || m.disk == wholeImage }

// SetMark marks it as a store's.
func (m *Machine) SetMark(storeID string) { m.mark = storeID }

// IsMarked reports whether a store has marked it.
func (m *Machine) IsMarked() bool { return m.mark != "" }

// IsOn reports whether it has power.
func (m *Machine) IsOn() bool { return m.on }

// PowerOn boots it, unless it is on.
func (m *Machine) PowerOn() {
	if m.on {
		return
	}
	m.on, m.system = true, firmware
	m.boots++
	device := m.nextBoot
	m.nextBoot = ""
	m.w.later(m, bootTime, func() { m.finishBoot(device) })
}

func (m *Machine) finishBoot(device bmc.Device) {
	m.applyBIOS()
	switch {
	case device == bmc.PXE && m.grant != nil:
		m.system = inMemorySystem
		m.grant.take()
	case device == bmc.CD && m.cd.boots(m):
		m.system = inMemorySystem
		m.cd.take()
	case m.disk == wholeImage || m.disk == Installed:
		m.system, m.disk, m.upSince = ownSystem, Installed, time.Now()
		if m.w.StartsAtBoot && m.data != nil && m.data.enabled {
			_ = m.startService() // nobody is there to see it fail
		}
	}
}

// PowerOff cuts the power.
func (m *Machine) PowerOff() {
	if m.system == inMemorySystem {
		m.forgetSteps() // an install starts over without its in-memory system
	}
	m.on, m.stopping, m.system, m.serviceRuns = false, false, firmware, false
	maps.DeleteFunc(m.jobs, func(_ string, j *job) bool { return !j.ended })
}

func (m *Machine) reset() {
	m.PowerOff()
	m.PowerOn()
}

// shutDown stops the machine in a moment, and with restart boots it again.
func (m *Machine) shutDown(restart bool) {
	m.stopping = true
	m.w.later(m, shutdownTime, func() {
		m.PowerOff()
		if restart {
			m.PowerOn()
		}
	})
}

func (m *Machine) runsOwnSystem() bool { return m != nil && m.on && m.system == ownSystem }

func (m *Machine) identity() fleet.Identity { return fleet.Identity{Serial: m.Serial} }

func (m *Machine) bootID() string { return fmt.Sprint(m.Serial, "-boot-", m.boots) }
