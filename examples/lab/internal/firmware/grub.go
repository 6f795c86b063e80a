package firmware

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"regexp"
	"strings"
)

// The contents of the stand-ins for the programs that are signed.
const (
	Shim        = "rackhand-lab: shim\n"
	GRUBForCD   = "rackhand-lab: GRUB for a CD\n"
	GRUBForTFTP = "rackhand-lab: GRUB for the network\n"
)

var (
	grubCommand = regexp.MustCompile(`(?m)^(?:if )?(source|linux|initrd)((?: (?:'[^']*'|[^\s;']+))+)`)
	grubWord    = regexp.MustCompile(`'[^']*'|\S+`)
)

// grub follows the commands of a grub.cfg that load files, in order, and stops at the first that fails.
type grub struct {
	*boot
	read   func(name string) ([]byte, error)
	args   []string
	initrd []byte
}

// shim loads the GRUB that lies beside it. That asks for one name, whichever machine it is on.
func (b *boot) shim(ctx context.Context, o offer) (*System, error) {
	read := func(name string) ([]byte, error) { return b.tftp(ctx, o.server, name) }
	program, err := read(path.Join(path.Dir(o.file), "grubx64.efi"))
	if err != nil {
		return nil, fmt.Errorf("shim: grubx64.efi: %w", err)
	}
	if string(program) != GRUBForTFTP {
		return nil, errors.New("shim: Verification failed: Security Violation")
	}
	return (&grub{boot: b, read: read}).start("/grub/grub.cfg")
}

func (g *grub) start(config string) (*System, error) {
	if err := g.source(config, 0); err != nil {
		return nil, fmt.Errorf("GRUB: %w", err)
	}
	if g.args == nil {
		return nil, fmt.Errorf("GRUB: %w", errExit)
	}
	// Only the last archive is real. What comes before it is the stand-in for the system's own.
	start := bytes.Index(g.initrd, []byte("070701"))
	if g.panics || start < 0 || start%4 != 0 {
		return nil, errPanic
	}
	files, err := unpack(g.initrd[start:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errPanic, err)
	}
	return g.system(files)
}

// system takes its network from the kernel's line or, where that has no netmask, from the site.
func (g *grub) system(files map[string][]byte) (*System, error) {
	options := map[string]string{}
	for _, arg := range g.args {
		name, value, _ := strings.Cut(arg, "=")
		options[name] = value
	}
	ip := strings.Split(options["rackhand.ip"], ":")
	switch {
	case options["BOOTIF"] != "01-"+strings.ReplaceAll(g.MAC.String(), ":", "-"):
		return nil, fmt.Errorf("%w: no network card is %s", errPanic, options["BOOTIF"])
	case len(ip) != 3 || ip[0] != g.Address.Addr().String():
		return nil, fmt.Errorf("%w: a node of the lab can only have its own address", errPanic)
	case ip[1] == "":
		return &System{Files: files, Netmask: net.IP(g.netmask).String(), Gateway: g.gateway()}, nil
	}
	return &System{Files: files, Netmask: ip[1], Gateway: ip[2]}, nil
}

func (g *grub) source(name string, depth int) error {
	text, err := g.read(strings.ReplaceAll(name, "$net_default_mac", g.MAC.String()))
	if err != nil || depth == maxChain {
		return errors.Join(fmt.Errorf("%s can't be read", name), err)
	}
	for _, command := range grubCommand.FindAllStringSubmatch(string(text), -1) {
		words := grubWord.FindAllString(command[2], -1)
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		switch command[1] {
		case "source":
			err = g.source(words[0], depth+1)
		case "linux":
			err = g.loadKernel(words)
		case "initrd":
			err = g.loadInitrds(words)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *grub) loadKernel(words []string) error {
	kernel, err := g.read(words[0])
	if err == nil && string(kernel) != Kernel {
		err = errors.New("bad shim signature")
	}
	g.args = words[1:]
	return err
}

func (g *grub) loadInitrds(names []string) error {
	for _, name := range names {
		content, err := g.read(name)
		if err != nil {
			return err
		}
		g.initrd = append(append(g.initrd, content...), make([]byte, -len(content)&3)...)
	}
	return nil
}
