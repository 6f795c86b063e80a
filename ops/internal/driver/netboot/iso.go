package netboot

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// ISO is a CD that boots one node under UEFI, with Secure Boot on or off. It is safe for concurrent use.
//
// It is read from a file that all nodes with the same profile share. Only the node's grub.cfg and its overlay are its
// own, and those stay in memory, so that the private host key is never on this machine's disk.
type ISO struct {
	// Installer is the system that it boots.
	Installer fleet.Installer

	shared  *sharedISO
	patches []patch
	closing sync.Once
}

// patch replaces some of the shared file's bytes.
type patch struct {
	at   int64
	data []byte
}

// CheckISO says why NewISO would refuse the request. It builds nothing.
func CheckISO(b *inventory.Netboot, r Request) error {
	_, err := prepareISO(b, r)
	return err
}

// NewISO makes the CD of an in-memory system that needs no DHCP: it gives the node's first MAC, or its bond, the node's
// own address. The caller closes it.
func NewISO(b *inventory.Netboot, r Request) (*ISO, error) {
	c, err := prepareISO(b, r)
	if err != nil {
		return nil, err
	}
	mac, lease := r.Node.MAC[0], leaseFor(b, r.Node)
	config, err := c.grubConfig("/", c.initrdNames(), "", mac, *lease)
	if err != nil {
		return nil, err
	}
	overlay, hostKey, err := newOverlay(r.AuthorizedKeys, r.Node.SSH.Port)
	if err != nil {
		return nil, fmt.Errorf("making a host key: %w", err)
	}
	shared, err := openSharedISO(c)
	if err != nil {
		return nil, err
	}
	iso := &ISO{shared: shared, Installer: fleet.Installer{Address: r.Node.Address, MAC: mac, HostKey: hostKey}}
	if iso.patches, err = shared.patchesFor(config, overlay); err != nil {
		iso.Close()
		return nil, err
	}
	return iso, nil
}

func prepareISO(b *inventory.Netboot, r Request) (*bootConfig, error) {
	n := r.Node
	switch {
	case b == nil:
		return nil, errNoSettings
	case r.Profile.Answer != "":
		return nil, fmt.Errorf("profile %s is a distribution's installer, and only an in-memory system boots from "+
			"virtual media", r.Profile.Name)
	case len(n.MAC) == 0:
		return nil, errors.New("it has no mac, which names the card that gets its address. Add it")
	case len(r.AuthorizedKeys) == 0:
		return nil, errNoKey
	case leaseFor(b, n) == nil:
		return nil, fmt.Errorf(
			"a boot without DHCP gives a node its own address, and %q is not an IPv4 address in netboot.subnets",
			n.Address)
	}
	c, err := newBootConfig(b, r)
	if err != nil {
		return nil, err
	}
	_, _, err = signedPrograms(r.Profile, cdGRUBFile)
	return c, err
}

// patchesFor fills the room that the shared file has for a node's own files.
func (s *sharedISO) patchesFor(config string, overlay []byte) ([]patch, error) {
	if len(config) > configRoom {
		return nil, fmt.Errorf("the kernel's command line is over %d bytes long", configRoom)
	}
	if len(overlay) > overlayRoom {
		return nil, fmt.Errorf("the public SSH keys take over %d bytes; name one with ssh.key", overlayRoom)
	}
	return []patch{{s.configAt, []byte(config)}, {s.overlayAt, overlay}}, nil
}

// Size is the number of bytes.
func (i *ISO) Size() int64 { return i.shared.size }

// ReadAt implements io.ReaderAt.
func (i *ISO) ReadAt(p []byte, offset int64) (int, error) {
	n, err := i.shared.file.ReadAt(p, offset)
	for _, own := range i.patches {
		from, to := max(offset, own.at), min(offset+int64(n), own.at+int64(len(own.data)))
		if from < to {
			copy(p[from-offset:], own.data[from-own.at:to-own.at])
		}
	}
	return n, err
}

// Close frees the shared file, if no other node needs it.
func (i *ISO) Close() { i.closing.Do(i.shared.release) }
