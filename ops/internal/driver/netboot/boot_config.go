package netboot

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/inventory"
)

// templateData is what a profile's cmdline and answer file see. It has no secrets.
type templateData struct {
	inventory.TemplateData
	AnswerURL, SeedURL, DoneURL string
	AuthorizedKeys              []string
	User                        string
	Disk                        inventory.DiskHints
	Boot                        inventory.Boot
	Netmask, Gateway            string
	Prefix                      int
	DNS                         []string
	BootMAC                     string
}

// Refuse lets a template turn a node down, before anything starts.
func (templateData) Refuse(why string) (string, error) { return "", refusal(why) }

type refusal string

func (r refusal) Error() string { return string(r) }

// bootFile is a kernel or an initrd. The overlay has no path.
type bootFile struct{ name, path string }

const (
	kernelName  = "kernel"
	overlayName = "rackhand.cpio"
	// exitScript fails, because UEFI firmware goes on to its next boot entry only after a failure.
	exitScript = "#!ipxe\nexit 1\n"
)

// bootConfig is a profile as it applies to one node.
type bootConfig struct {
	profile *inventory.Profile
	files   []bootFile // in the order in which they are fetched
	answer  string
	data    templateData
}

// newBootConfig reads the profile, and tries its templates.
func newBootConfig(b *inventory.Netboot, r Request) (*bootConfig, error) {
	n, p := r.Node, r.Profile
	c := &bootConfig{profile: p, files: []bootFile{{kernelName, p.Kernel}}}
	for i, path := range p.Initrd {
		c.files = append(c.files, bootFile{"initrd" + strconv.Itoa(i), path})
	}
	for _, f := range c.files {
		if err := usable(f.path); err != nil {
			if !c.installs() {
				err = fmt.Errorf("%w; rackhand-build-installer FOLDER builds an in-memory system", err)
			}
			return nil, fmt.Errorf("profile %s: %w", p.Name, err)
		}
	}
	c.data = templateData{
		TemplateData: n.TemplateData(), AuthorizedKeys: r.AuthorizedKeys, User: n.SSH.User, Disk: n.Disk, Boot: n.Boot,
	}
	if lease := leaseFor(b, n); lease != nil {
		c.data.Prefix = lease.Address.Bits()
		c.data.Netmask = net.IP(net.CIDRMask(c.data.Prefix, 32)).String()
		if lease.Gateway.IsValid() {
			c.data.Gateway = lease.Gateway.String()
		}
		for _, server := range lease.DNS {
			c.data.DNS = append(c.data.DNS, server.String())
		}
	}

	const url, mac = "http://192.0.2.1/", "02:00:00:00:00:00"
	if c.installs() {
		if err := usable(p.Answer); err != nil {
			return nil, fmt.Errorf("profile %s: %w", p.Name, err)
		}
		text, err := os.ReadFile(p.Answer)
		if err != nil {
			return nil, fmt.Errorf("profile %s: %w", p.Name, err)
		}
		c.answer = string(text)
		if _, err := c.answerFile(url, mac); err != nil {
			return nil, err
		}
	} else {
		c.files = append(c.files, bootFile{name: overlayName})
	}
	var err error
	if usesGRUB(n.Boot) {
		_, err = c.grubArgs(url, mac)
	} else {
		_, err = c.script(url, mac)
	}
	return c, err
}

func (c *bootConfig) installs() bool { return c.profile.Answer != "" }

func (c *bootConfig) dataFor(base, mac string) templateData {
	data := c.data
	data.BootMAC = mac
	if c.installs() {
		data.AnswerURL, data.SeedURL, data.DoneURL = base+"answer", base, base+"done"
	}
	return data
}

func (c *bootConfig) answerFile(base, mac string) ([]byte, error) {
	text, err := inventory.Render(c.profile.Answer, c.answer, c.dataFor(base, mac))
	if why, refused := errors.AsType[refusal](err); refused {
		return nil, fmt.Errorf("%s refuses it: %w", filepath.Base(c.profile.Answer), why)
	}
	return text, err
}

// script returns the iPXE script that boots the files under base.
func (c *bootConfig) script(base, mac string) (string, error) {
	cmdline, err := c.cmdline(base, mac)
	if err != nil {
		return "", err
	}
	args := strings.Fields(cmdline)
	for _, arg := range args {
		if arg == ";" || arg == "&&" || arg == "||" || arg[0] == '#' {
			return "", fmt.Errorf("%s has the word %q, at which iPXE would end it", c.cmdlineName(), arg)
		}
	}
	var ours []string
	var initrds strings.Builder
	for _, f := range c.files[1:] {
		ours = append(ours, "initrd="+f.name) // under UEFI the kernel loads only those that are named
		fmt.Fprintf(&initrds, "initrd --name %s %s%[1]s\n", f.name, base)
	}
	// As an address, iPXE would give only the first DNS server.
	ours = append(ours, c.networkArgs(
		"${netX/mac:hexhyp}", "${netX/ip}:${netX/netmask}:${netX/gateway}", "${netX/dns:hexhyp}")...)
	args = insertArgs(args, ours)
	return fmt.Sprintf("#!ipxe\nkernel %s%s %s\n%sboot\n", base, kernelName, strings.Join(args, " "), &initrds), nil
}

func (c *bootConfig) cmdlineName() string { return "the cmdline of profile " + c.profile.Name }

func (c *bootConfig) cmdline(base, mac string) (string, error) {
	text, err := inventory.Render(c.cmdlineName(), c.profile.Cmdline, c.dataFor(base, mac))
	return string(text), err
}

// insertArgs adds ours to the kernel's own arguments.
// What follows -- is for init, and installers copy what follows --- to the installed system.
func insertArgs(args, ours []string) []string {
	end := slices.IndexFunc(args, func(arg string) bool { return arg == "--" || arg == "---" })
	if end < 0 {
		end = len(args)
	}
	return slices.Insert(args, end, ours...)
}

// networkArgs tell the kernel's init how to get on the network.
func (c *bootConfig) networkArgs(card, ip, dns string) []string {
	args := []string{"BOOTIF=01-" + card, "rackhand.ip=" + ip, "rackhand.dns=" + dns}
	boot := c.data.Boot
	if boot.Bond != "" {
		args = append(args, "rackhand.bond="+boot.Bond+","+strings.Join(c.data.MAC, ","))
	}
	if boot.VLAN != 0 {
		args = append(args, "rackhand.vlan="+strconv.Itoa(boot.VLAN))
	}
	return args
}
