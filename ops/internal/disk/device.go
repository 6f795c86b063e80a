package disk

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/remote"
)

// device is a disk that was found to be the one meant. Each command on it checks that it still is.
type device struct {
	fleet.Disk
	host    Host
	sector  int64
	tools   map[string]string // what the node has
	env     map[string]string
	claimed bool
}

func open(ctx context.Context, h Host, want fleet.Disk) (*device, error) {
	d := &device{Disk: want, host: h, env: map[string]string{"RH_DISK": path.Base(want.Device), "RH_OWNER": rand.Text()}}
	out, err := h.Output(ctx, script("describe", "open", "probe"), d.env)
	if err != nil {
		return nil, err
	}
	identity, tools, _ := strings.Cut(out, "\n\n")
	d.env["RH_IDENTITY"], d.tools = identity, facts(tools)
	d.sector, _ = strconv.ParseInt(facts(identity)["queue/logical_block_size"], 10, 64)
	// Listing comes second, so that a swap between the two fails one check or the other.
	disks, err := List(ctx, h)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(disks, func(now fleet.Disk) bool {
		return now.Device == want.Device && now.ID() == want.ID() && now.WWN == want.WWN && now.Size == want.Size
	}) {
		return nil, fault.Errorf(fault.Lasting, "it is no longer that disk; the node now has [%s]", listed(disks))
	}
	if d.sector < 512 || mib%d.sector != 0 {
		return nil, fault.Errorf(fault.Lasting, "its sectors of %d bytes are not supported; format it with 512 or 4096", d.sector)
	}
	return d, nil
}

// span is a run of bytes on a disk.
type span struct{ at, size int64 }

// blocks gives the span in the largest units that dd can address it by.
func (s span) blocks() (size, first, count int64) {
	size = s.at | s.size | mib
	size &= -size
	return size, s.at / size, s.size / size
}

func (d *device) read(ctx context.Context, s span) ([]byte, error) {
	size, first, count := s.blocks()
	command := fmt.Sprintf(`"$rh_dd" if="$rh_dev" bs=%d skip=%d count=%d iflag=fullblock status=none`, size, first, count)
	out, err := d.host.Output(ctx, script("describe", "open")+command, d.env)
	if err == nil && int64(len(out)) != s.size {
		err = fault.Errorf(fault.Lasting, "read %d of %d bytes at offset %d; the disk may be failing", len(out), s.size, s.at)
	}
	return []byte(out), err
}

// change runs a script that writes to the disk, under the node's lock.
func (d *device) change(ctx context.Context, name string, c remote.Command) error {
	maps.Copy(c.Env, d.env)
	if !d.claimed {
		c.Env["RH_CLAIM"], d.claimed = "yes", true
	}
	c.Script = script("describe", "open", "lock", name)
	return d.host.Run(ctx, c)
}

// patch is bytes to put on a disk. Without data, they are zeros.
type patch struct {
	span
	data []byte
}

func put(at int64, data []byte) patch { return patch{span{at, int64(len(data))}, data} }

// apply writes and syncs the patches in order.
func (d *device) apply(ctx context.Context, patches []patch) error {
	var words strings.Builder
	var input []io.Reader
	for _, p := range patches {
		from := "zero"
		if p.data != nil {
			from, input = "input", append(input, bytes.NewReader(p.data))
		}
		size, first, count := p.blocks()
		fmt.Fprintf(&words, "%s %d %d %d ", from, size, first, count)
	}
	return d.change(ctx, "patch", remote.Command{Env: map[string]string{"RH_PATCHES": words.String()}, Stdin: io.MultiReader(input...)})
}
