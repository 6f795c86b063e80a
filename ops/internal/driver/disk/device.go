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
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// device is a disk whose identity has been verified. Every command checks that the path still leads to that disk.
type device struct {
	fleet.Disk
	host    Host
	sector  int64
	tools   map[string]string // what the node has
	env     map[string]string
	claimed bool
	// direct reads past the kernel's cache, which knows nothing of what a drive erases by itself.
	direct bool
}

func open(ctx context.Context, h Host, want fleet.Disk) (*device, error) {
	d := &device{
		Disk: want, host: h, env: map[string]string{"RH_DISK": path.Base(want.Device), "RH_OWNER": rand.Text()},
	}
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
		return nil, fault.Errorf(fault.Permanent, "it is no longer that disk; the node now has [%s]", listed(disks))
	}
	if d.sector < 512 || mib%d.sector != 0 {
		return nil, fault.Errorf(fault.Permanent,
			"its sectors of %d bytes are not supported; format it with 512 or 4096", d.sector)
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

// readLimit is the most that one command prints.
const readLimit = 4 * mib

func (d *device) read(ctx context.Context, s span) ([]byte, error) {
	parts, err := d.readAll(ctx, []span{s})
	if err != nil {
		return nil, err
	}
	return parts[0], nil
}

// readAll reads the spans in few commands.
func (d *device) readAll(ctx context.Context, spans []span) ([][]byte, error) {
	var batches [][]span
	var room, total int64
	for _, s := range spans {
		total += s.size
		for at, end := s.at, s.at+s.size; at < end; at += readLimit {
			piece := span{at, min(readLimit, end-at)}
			if piece.size > room {
				batches, room = append(batches, nil), readLimit
			}
			last := len(batches) - 1
			batches[last] = append(batches[last], piece)
			room -= piece.size
		}
	}
	data := make([]byte, 0, total)
	for _, batch := range batches {
		out, err := d.readBatch(ctx, batch)
		if err != nil {
			return nil, err
		}
		data = append(data, out...)
	}
	parts := make([][]byte, len(spans))
	for i, s := range spans {
		parts[i], data = data[:s.size], data[s.size:]
	}
	return parts, nil
}

func (d *device) readBatch(ctx context.Context, spans []span) (string, error) {
	const command = `"$rh_dd" if="$rh_dev" bs=%d skip=%d count=%d iflag=%s status=none || exit 1` + "\n"
	flags := "fullblock"
	if d.direct {
		flags += ",direct"
	}
	var commands strings.Builder
	var total int64
	for _, s := range spans {
		size, first, count := s.blocks()
		fmt.Fprintf(&commands, command, size, first, count, flags)
		total += s.size
	}
	out, err := d.host.Output(ctx, script("describe", "open")+commands.String(), d.env)
	if err == nil && int64(len(out)) != total {
		err = fault.Errorf(fault.Permanent, "read %d of %d bytes at offset %d; the disk may be failing",
			len(out), total, spans[0].at)
	}
	return out, err
}

// change runs a script that writes to the disk, under the node's lock. What c.Script holds comes after it.
func (d *device) change(ctx context.Context, name string, c ssh.Command) error {
	maps.Copy(c.Env, d.env)
	if !d.claimed {
		c.Env["RH_CLAIM"], d.claimed = "yes", true
	}
	c.Script = script("describe", "open", "lock", name) + c.Script
	return d.host.Run(ctx, c)
}

// patch is bytes to put on a disk. Past the end of data, they are zeros.
type patch struct {
	span
	data []byte
}

func put(at int64, data []byte) patch { return patch{span{at, int64(len(data))}, data} }

// apply writes and syncs the patches in order. The node writes none until it has the data of all.
func (d *device) apply(ctx context.Context, patches []patch) error {
	var words strings.Builder
	var input []io.Reader
	var length int64
	for _, p := range patches {
		filled := int64(len(p.data))
		if filled > 0 {
			size, first, count := span{p.at, filled}.blocks()
			at := roundUp(length, size)
			input, length = append(input, bytes.NewReader(emptyMiB[:at-length]), bytes.NewReader(p.data)), at+filled
			fmt.Fprintf(&words, "%d %d %d %d ", at/size, size, first, count)
		}
		if filled < p.size {
			size, first, count := span{p.at + filled, p.size - filled}.blocks()
			fmt.Fprintf(&words, "zero %d %d %d ", size, first, count)
		}
	}
	env := map[string]string{"RH_PATCHES": words.String(), "RH_SECTORS": fmt.Sprint(length / 512)}
	input = append(input, strings.NewReader("end"))
	return d.change(ctx, "patch", ssh.Command{Env: env, Stdin: io.MultiReader(input...)})
}
