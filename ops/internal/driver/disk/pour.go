package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	gossh "golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// pour writes all of the image but its first MiB, and compares the disk with it.
func (d *device) pour(ctx context.Context, img *Image, note func(string), progress func(done int64)) error {
	err := d.fetch(ctx, img, progress)
	// A lost connection is not the relay's fault. The step is taken up again, and then has a relay again.
	if err != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Transient {
		if note != nil && !errors.Is(err, errNoRelay) {
			note("sending it a copy of its own, since the jump host's can't be used: " + err.Error())
		}
		err = d.send(ctx, img, progress)
	}
	if err == nil {
		err = d.checkPieces(ctx, img)
	}
	if err == nil {
		return d.checkGaps(ctx, img.gaps())
	}
	if ctx.Err() == nil && !packIsIntact(img.pack) {
		img.stale.Store(true)
		return fmt.Errorf("the checked copy of the image is damaged; try again, which makes a new one in %s", packFolder())
	}
	return err
}

// send takes the pack to the node through its SSH connection.
func (d *device) send(ctx context.Context, img *Image, progress func(done int64)) (err error) {
	var input io.Reader = img.frames()
	pipeline := "rh_unpack | rh_pour"
	if d.tools[string(useZstd)] == "" {
		pipeline = "rh_pour"
		if input, err = useZstd.reader(input); err != nil {
			return err
		}
	}
	if len(img.pieces) == 0 { // zstd fails on no input
		pipeline = "rh_pour"
	}
	return d.stream(ctx, pourFunction(img)+pipeline+" || exit 1\n", ssh.Command{Stdin: input}, progress)
}

// pourFunction is the shell function that puts the unpacked pieces in their places, and zeroes what lies between.
func pourFunction(img *Image) string {
	type step struct {
		span
		function string
	}
	var steps []step
	for _, s := range merge(spansOf(img.pieces)) {
		steps = append(steps, step{s, "rh_data"})
	}
	gaps := img.gaps()
	for _, s := range gaps {
		steps = append(steps, step{s, "rh_zeros"})
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var text strings.Builder
	text.WriteString("rh_pour() {\n:\n")
	if len(gaps) > 0 {
		largest := slices.MaxFunc(gaps, func(a, b span) int { return cmp.Compare(a.size, b.size) })
		fmt.Fprintf(&text, "rh_stain %d\n", largest.middleMiB().at/mib)
	}
	for _, s := range steps {
		fmt.Fprintf(&text, "%s %d %d\n", s.function, s.at/mib, s.size/mib)
	}
	return text.String() + "}\n"
}

func spansOf(pieces []piece) (spans []span) {
	for _, p := range pieces {
		spans = append(spans, p.span())
	}
	return spans
}

// stream runs commands that use the functions of scripts/stream.sh, and syncs the disk.
func (d *device) stream(ctx context.Context, commands string, c ssh.Command, progress func(done int64)) error {
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	c.Env["RH_STATUS"], c.Env["RH_NOCACHE"] = "none", d.tools["nocache"]
	if d.tools["progress"] != "" {
		c.Env["RH_STATUS"] = "progress"
	}
	// dd ends with its totals even when it fails, so the last line is seldom the cause.
	var complaint string
	var at int64
	c.Output = func(line string, _ bool) {
		var n int64
		if _, err := fmt.Sscanf(line, "at %d", &n); err == nil {
			at = n * mib
			progress(at)
		} else if _, err := fmt.Sscanf(line, "%d bytes", &n); err == nil {
			progress(at + n)
		} else if complaint == "" && !strings.Contains(line, " records ") {
			complaint = strings.TrimSpace(fleet.Clean(line))
		}
	}
	c.Script = commands + "rh_finish\n"
	err := d.change(ctx, "stream", c)
	if exit, failed := errors.AsType[*ssh.ExitError](err); failed {
		exit.Last = complaint
	}
	return err
}

// readers is how many parts of a solid-state disk are read back at once, since one reader leaves it idle while it sums.
// A spinning disk gets one, or its head would jump between them.
const readers = 4

// checkPieces reads back all of the image that isn't empty.
func (d *device) checkPieces(ctx context.Context, img *Image) error {
	share := len(img.pieces)/readers + 1
	if d.Rotational {
		share *= readers
	}
	parts := slices.Collect(slices.Chunk(img.pieces, share))
	errs := make([]error, len(parts))
	var group sync.WaitGroup
	for i, pieces := range parts {
		group.Go(func() { errs[i] = d.comparePieces(ctx, pieces) })
	}
	group.Wait()
	for i, err := range errs {
		// An sshd with a low MaxSessions has no room for all the readers at once.
		if _, refused := errors.AsType[*gossh.OpenChannelError](err); refused {
			err = d.comparePieces(ctx, parts[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *device) comparePieces(ctx context.Context, pieces []piece) error {
	kind := d.fastestSum()
	found, err := d.sums(ctx, kind, spansOf(pieces), true)
	if err != nil {
		return err
	}
	for i, p := range pieces {
		want := p.SHA256
		if kind == byCksum {
			want = p.Cksum
		}
		if found[i] != want {
			return notReadBack(p.At)
		}
	}
	return nil
}

func (s span) middleMiB() span { return span{s.at + s.size/2/mib*mib, mib} }

// checkGaps reads back the ends and the middle of each empty range. Some drives accept the command to zero a range,
// and don't do it. Such a drive gets real zeros, in all the ranges.
func (d *device) checkGaps(ctx context.Context, gaps []span) error {
	if len(gaps) == 0 {
		return nil
	}
	var samples []span
	var commands strings.Builder
	for _, s := range gaps {
		samples = append(append(samples, s.ends(mib)...), s.middleMiB())
		fmt.Fprintf(&commands, "rh_write_zeros %d %d\n", s.at/mib, s.size/mib)
	}
	samples = merge(samples)
	left, err := d.notZero(ctx, d.fastestSum(), samples, true)
	if err != nil || len(left) == 0 {
		return err
	}
	if err := d.stream(ctx, commands.String(), ssh.Command{}, func(int64) {}); err != nil {
		return err
	}
	if left, err = d.notZero(ctx, d.fastestSum(), samples, true); len(left) > 0 {
		return notReadBack(left[0].at)
	}
	return err
}
