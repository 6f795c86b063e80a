// Package disk finds, checks, wipes and writes the disks of a node that runs an in-memory system.
// Tables and file systems are worked out here, so the node needs only sh, sysfs and dd.
package disk

import (
	"context"
	"embed"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

const mib = 1 << 20

// Host runs scripts as root on a node.
type Host interface {
	Node() *inventory.Node
	Run(ctx context.Context, c ssh.Command) error
	Output(ctx context.Context, script string, env map[string]string) (string, error)
}

//go:embed scripts
var scripts embed.FS

func script(names ...string) string { return ssh.JoinScripts(scripts, names...) }

// fact splits a line of a script's output into a name and a value that is safe to draw.
func fact(line string) (name, value string) {
	name, value, _ = strings.Cut(line, " ")
	return name, strings.TrimSpace(fleet.Clean(value))
}

func facts(text string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(text) {
		name, value := fact(line)
		all[name] = value
	}
	return all
}
