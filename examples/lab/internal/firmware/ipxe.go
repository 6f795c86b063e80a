package firmware

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const maxChain = 8

var (
	errExit = errors.New("the script gave the machine back to its firmware")
	setting = regexp.MustCompile(`\$\{[^}]*\}`)
)

// ipxe interprets the part of iPXE's script language that boots a Linux.
type ipxe struct {
	*boot
	base    *url.URL
	chained int
	kernel  *image
	initrds []image
	system  *System
}

type image struct {
	name    string
	args    []string
	content []byte
}

func (x *ipxe) start(ctx context.Context, o offer) (*System, error) {
	x.base = &url.URL{Scheme: "tftp", Host: o.server.String(), Path: "/"}
	if err := x.command(ctx, "chain", []string{x.expand(o.file)}); err != nil {
		return nil, err
	}
	if x.system == nil {
		return nil, errExit
	}
	return x.system, nil
}

func (x *ipxe) script(ctx context.Context, text string) error {
	if !strings.HasPrefix(text, "#!ipxe") {
		return errors.New("not an iPXE script")
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		var err error
		for choice := range strings.SplitSeq(line, "||") {
			words := strings.Fields(x.expand(choice))
			err = nil
			if len(words) > 0 {
				err = x.command(ctx, words[0], words[1:])
			}
			if err == nil || errors.Is(err, errExit) || errors.Is(err, errPanic) {
				break
			}
		}
		if err != nil || x.system != nil {
			return err
		}
	}
	return nil
}

// expand fills in settings. As in iPXE, one that is unknown is empty.
func (x *ipxe) expand(text string) string {
	settings := map[string]string{
		"mac": x.MAC.String(), "mac:hexhyp": strings.ReplaceAll(x.MAC.String(), ":", "-"),
		"ip": x.Address.Addr().String(), "netmask": net.IP(x.netmask).String(), "gateway": x.gateway(),
	}
	return setting.ReplaceAllStringFunc(text, func(match string) string {
		return settings[strings.TrimPrefix(strings.TrimPrefix(match[2:len(match)-1], "netX/"), "net0/")]
	})
}

func (b *boot) gateway() string {
	if !b.Gateway.IsValid() {
		return ""
	}
	return b.Gateway.String()
}

func (x *ipxe) command(ctx context.Context, name string, args []string) error {
	switch name {
	case "echo":
		return nil
	case "exit":
		return errExit
	case "imgfree":
		x.kernel, x.initrds = nil, nil
		return nil
	case "boot":
		return x.linux()
	case "kernel", "initrd", "chain":
	default:
		return fmt.Errorf("%s: command not found", name)
	}
	loaded, from, err := x.load(ctx, args)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case name == "kernel":
		x.kernel = &loaded
	case name == "initrd":
		x.initrds = append(x.initrds, loaded)
	case x.chained == maxChain:
		return errors.New("the scripts chain in a loop")
	default:
		x.base, x.chained = from, x.chained+1
		return x.script(ctx, string(loaded.content))
	}
	return nil
}

func (x *ipxe) load(ctx context.Context, args []string) (loaded image, from *url.URL, err error) {
	for ; len(args) > 1 && strings.HasPrefix(args[0], "--"); args = args[1:] {
		if args[0] == "--name" {
			loaded.name, args = args[1], args[1:]
		}
	}
	if len(args) == 0 {
		return loaded, nil, errors.New("no URL")
	}
	if from, err = x.base.Parse(args[0]); err != nil {
		return loaded, nil, err
	}
	if loaded.name == "" {
		loaded.name = path.Base(from.Path)
	}
	loaded.args = args[1:]
	if loaded.content, err = x.fetch(ctx, from); err != nil {
		err = fmt.Errorf("%s: %w", loaded.name, err)
	}
	return loaded, from, err
}

func (x *ipxe) linux() error {
	if x.kernel == nil || string(x.kernel.content) != Kernel {
		return errors.New("boot: no kernel that this machine can run")
	}
	// Under UEFI, Linux loads only the initrds that its command line names.
	initrds := slices.DeleteFunc(x.initrds, func(i image) bool {
		return x.uefi && !slices.Contains(x.kernel.args, "initrd="+i.name)
	})
	switch {
	case x.panics:
		return errPanic
	case len(initrds) == 0:
		return fmt.Errorf("%w: no initrd", errPanic)
	}
	files, err := unpack(initrds[len(initrds)-1].content)
	if err != nil {
		return fmt.Errorf("%w: %w", errPanic, err)
	}
	x.system = &System{Files: files, Netmask: net.IP(x.netmask).String(), Gateway: x.gateway()}
	return nil
}
