package netboot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/process"
)

var errNoSettings = errors.New("the inventory has no netboot section; see docs/netboot.md")

// listenConfig is the netboot settings, with the interface and address that they resolve to on this machine.
type listenConfig struct {
	*inventory.Netboot
	nic  net.Interface
	addr netip.Addr
	// host is the key of the lock and the grants in the store. Processes can answer for each other only if they listen
	// in the same way.
	host string
	// relaysHTTP says that the process that answers must pass CDs on too.
	relaysHTTP bool
}

func (s *Service) locate() (listenConfig, error) {
	at, err := locate(s.inv.Netboot)
	at.relaysHTTP = err == nil && needsHTTPRelay(s.inv)
	return at, err
}

func locate(b *inventory.Netboot) (listenConfig, error) {
	if b == nil {
		return listenConfig{}, errNoSettings
	}
	if b.Interface == "" && !b.Listen.IsValid() {
		return listenConfig{}, errors.New("netboot has no interface, which only virtual media does without; " +
			"add interface: with the one that is on the servers' network")
	}
	name, err := os.Hostname()
	if err != nil {
		return listenConfig{}, fmt.Errorf("finding this machine's name: %w", err)
	}
	nics, err := net.Interfaces()
	if err != nil {
		return listenConfig{}, fmt.Errorf("listing this machine's interfaces: %w", err)
	}
	named := false
	for _, nic := range nics {
		if b.Interface != "" && nic.Name != b.Interface {
			continue
		}
		named = true
		addr, ok := addressOn(nic, b.Listen)
		if !ok {
			continue
		}
		if nic.Flags&net.FlagUp == 0 {
			return listenConfig{}, fmt.Errorf("interface %s is down; bring it up, or fix netboot.interface", nic.Name)
		}
		return listenConfig{
			Netboot: b, nic: nic, addr: addr,
			host: fmt.Sprintf("%s %s %s %d,%d,%d", name, addr, b.Mode, b.Ports.DHCP, b.Ports.Proxy, b.Ports.TFTP),
		}, nil
	}
	switch {
	case b.Interface == "":
		return listenConfig{}, fmt.Errorf("%s is not an IPv4 address of this machine; fix netboot.listen", b.Listen)
	case !named:
		return listenConfig{}, fmt.Errorf("this machine has no interface %s; fix netboot.interface", b.Interface)
	case b.Listen.IsValid():
		return listenConfig{}, fmt.Errorf("%s is not an IPv4 address of interface %s; fix netboot.listen",
			b.Listen, b.Interface)
	}
	return listenConfig{},
		fmt.Errorf("interface %s has no IPv4 address; give it one, or fix netboot.interface", b.Interface)
}

// addressOn returns want if the interface has it or, if want is unset, the interface's first IPv4 address.
func addressOn(nic net.Interface, want netip.Addr) (netip.Addr, bool) {
	addrs, _ := nic.Addrs() // an interface that has just gone has none
	for _, a := range addrs {
		p, err := netip.ParsePrefix(a.String())
		switch {
		case err != nil || !p.Addr().Is4():
		case !want.IsValid():
			return p.Addr(), true
		case p.Addr() == want, want.IsLoopback() && p.Contains(want):
			return want, true
		}
	}
	return netip.Addr{}, false
}

func (at listenConfig) port(n int) string { return net.JoinHostPort(at.addr.String(), strconv.Itoa(n)) }

// ports are the sockets of the process that answers. Those that the mode has no use for are nil.
type ports struct {
	tftp, dhcp, proxy *net.UDPConn
	relay             net.Listener
}

func (at listenConfig) bind() (p ports, err error) {
	p.tftp, err = at.listenUDP("tftp", at.Ports.TFTP, false)
	if err == nil && at.Mode != inventory.NetbootExternal {
		p.dhcp, err = at.listenUDP("dhcp", at.Ports.DHCP, !at.addr.IsLoopback())
	}
	if err == nil && at.Mode == inventory.NetbootProxy {
		p.proxy, err = at.listenUDP("proxy", at.Ports.Proxy, false)
	}
	if err == nil && at.relaysHTTP {
		p.relay, err = net.Listen("tcp4", at.port(at.relayPort()))
		if err != nil {
			err = at.cannotListen("http", at.relayPort(), err)
		}
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (p ports) close() {
	if p.relay != nil {
		_ = p.relay.Close()
	}
	for _, conn := range []*net.UDPConn{p.proxy, p.dhcp, p.tftp} {
		if conn != nil {
			_ = conn.Close()
		}
	}
}

func (at listenConfig) listenUDP(key string, port int, broadcasts bool) (*net.UDPConn, error) {
	var config net.ListenConfig
	address := at.port(port)
	if broadcasts {
		// Only the wildcard address hears broadcasts. Tying it to the interface keeps us off other networks.
		address = ":" + strconv.Itoa(port)
		config.Control = func(_, _ string, raw syscall.RawConn) error {
			var tied error
			if err := raw.Control(func(fd uintptr) { tied = bindToInterface(int(fd), at.nic) }); err != nil {
				return err
			}
			return tied
		}
	}
	conn, err := config.ListenPacket(context.Background(), "udp4", address)
	if err != nil {
		return nil, at.cannotListen(key, port, err)
	}
	return conn.(*net.UDPConn), nil
}

func (at listenConfig) cannotListen(key string, port int, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	advice := "check netboot.listen and netboot.ports"
	switch {
	case errors.Is(err, syscall.EACCES):
		advice = "rackhand needs CAP_NET_BIND_SERVICE: " + setcap
	case errors.Is(err, syscall.EPERM):
		advice = "rackhand needs CAP_NET_RAW: " + setcap
	case errors.Is(err, syscall.EADDRINUSE):
		advice = "another program has the port, or a rackhand with another store or other netboot settings. Stop it"
		protocol := "udp"
		switch key {
		case "dhcp":
			advice += ", or if it is the site's DHCP server use mode: external"
		case "http":
			advice += ", or change netboot.ports.http"
			protocol = "tcp"
		}
		// PostgreSQL frees the locks of a suspended process, but its ports stay bound.
		if suspended := process.CheckPort(protocol, at.addr, port); suspended != nil {
			return fmt.Errorf("cannot listen on %s (%s): %w, because %w", at.port(port), key, err, suspended)
		}
	}
	return fmt.Errorf("cannot listen on %s (%s): %w; %s", at.port(port), key, err, advice)
}

const setcap = `run it as root, or: sudo setcap cap_net_bind_service,cap_net_raw+ep "$(command -v rackhand)"`
