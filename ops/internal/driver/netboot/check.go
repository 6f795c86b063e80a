package netboot

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// portCheckTTL is how long one check of the ports is reused for further nodes.
const portCheckTTL = 2 * time.Second

var errNoKey = errors.New("there is no SSH key to log in to the in-memory system with; set ssh.key")

// Check says why the node couldn't be booted into the profile. It leaves nothing behind.
func (s *Service) Check(n *inventory.Node, p *inventory.Profile, discover bool) error {
	if _, err := s.prepare(Request{
		Node: n, Profile: p, Discover: discover, AuthorizedKeys: []string{"ssh-ed25519 AAAA"},
	}); err != nil {
		return err
	}
	s.life.Lock()
	defer s.life.Unlock()
	if s.active != nil {
		return nil
	}
	if time.Since(s.checked) > portCheckTTL {
		s.checkedAs = s.checkPorts()
		s.checked = time.Now()
	}
	return s.checkedAs
}

func (s *Service) checkPorts() error {
	at, err := s.locate()
	if err != nil {
		return err
	}
	return retryWhileBusy(s.ctx, func() error {
		shared, err := s.board.NetbootLocked(s.ctx, at.host)
		if err != nil {
			return err
		}
		if !shared {
			ports, err := at.bind()
			if err != nil {
				return err
			}
			ports.close()
			// A process that is about to take over has grants, and may have the HTTP port.
			grants, err := s.board.Grants(s.ctx, at.host)
			if err != nil {
				return err
			}
			shared = len(grants) > 0
		}
		listener, err := at.listenHTTP(shared)
		if err != nil {
			return err
		}
		return listener.Close()
	})
}

// prepare checks all of a request that doesn't need the network.
func (s *Service) prepare(r Request) (*bootConfig, error) {
	b, n := s.inv.Netboot, r.Node
	switch {
	case b == nil:
		return nil, errNoSettings
	case len(n.MAC) == 0 && !r.Discover:
		return nil, fmt.Errorf(
			"it has no mac, which a network boot needs. Add it, or find it with: rackhand discover %s", n.Name)
	case r.Discover && r.Profile.Answer != "":
		return nil, fmt.Errorf(
			"profile %s is a distribution's installer, and would write a disk; discover needs an in-memory system",
			r.Profile.Name)
	case r.Profile.Answer == "" && len(r.AuthorizedKeys) == 0:
		return nil, errNoKey
	case b.Mode == inventory.NetbootDHCP && leaseFor(b, n) == nil:
		return nil, fmt.Errorf(
			"netboot in mode dhcp leases a node its own address, and %q is not an IPv4 address in netboot.subnets",
			n.Address)
	}
	if err := checkPrograms(b, r); err != nil {
		return nil, err
	}
	return newBootConfig(b, r)
}

func leaseFor(b *inventory.Netboot, n *inventory.Node) *fleet.Lease {
	addr, err := netip.ParseAddr(n.Address)
	subnet := b.Subnet(n.Address)
	if err != nil || !addr.Is4() || subnet == nil {
		return nil
	}
	return &fleet.Lease{Address: netip.PrefixFrom(addr, subnet.CIDR.Bits()), Gateway: subnet.Gateway, DNS: subnet.DNS}
}

// openFile opens a file that has something in it. It looks first, since opening a pipe would hang.
func openFile(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, 0, fmt.Errorf("%s doesn't exist", path)
	case err != nil:
		return nil, 0, err
	case !info.Mode().IsRegular():
		return nil, 0, fmt.Errorf("%s is not a file", path)
	case info.Size() == 0:
		return nil, 0, fmt.Errorf("%s is empty", path)
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}

func usable(path string) error {
	f, _, err := openFile(path)
	if err != nil {
		return err
	}
	return f.Close()
}
