package ssh

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A Shell runs a script, and returns what it printed.
type Shell interface {
	Output(ctx context.Context, script string, env map[string]string) (string, error)
}

// Describe asks a system for its name and kernel, and for what it knows of the machine's make and BIOS.
// It changes nothing, and needs no root.
func Describe(ctx context.Context, h Shell) (fleet.Facts, error) {
	out, err := h.Output(ctx, script("describe"), nil)
	if err != nil {
		return fleet.Facts{}, fmt.Errorf("describe the system: %w", err)
	}
	said := fields(out, " ")
	_, cpu, _ := strings.Cut(said["cpu"], ":")
	f := fleet.Facts{
		Vendor: said["vendor"], Model: said["model"], CPUModel: strings.TrimSpace(cpu),
		OS: unquoteRelease(cmp.Or(said["PRETTY_NAME"], said["NAME"])), Kernel: said["kernel"],
	}
	if version := said["bios"]; version != "" {
		f.Firmware = []fleet.Firmware{{Name: "BIOS", Version: version}}
	}
	return f, nil
}

var releaseEscape = lazy.Regexp("\\\\([\\\\\"$`])")

// unquoteRelease reads a value of os-release, which is quoted as for a shell.
func unquoteRelease(value string) string {
	last := len(value) - 1
	switch {
	case last < 1 || value[0] != value[last]:
	case value[0] == '\'':
		return value[1:last]
	case value[0] == '"':
		return releaseEscape().ReplaceAllString(value[1:last], "$1")
	}
	return value
}
