package disk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A sumKind is also the name of the program that computes it. A node sums its own disk, so that only the sums cross
// the network.
type sumKind string

const (
	bySHA256 sumKind = "sha256sum"
	// byCksum is ten times as fast. It finds a disk's mistakes, but nothing that was made to deceive it.
	byCksum sumKind = "cksum"
)

func (d *device) fastestSum() sumKind {
	if d.tools[string(byCksum)] != "" {
		return byCksum
	}
	return bySHA256
}

// of is the sum of a patch's bytes.
func (k sumKind) of(p patch) string {
	sha, crc := sha256.New(), &cksum{}
	w := io.Writer(sha)
	if k == byCksum {
		w = crc
	}
	_, _ = w.Write(p.data) // neither can fail
	for left := p.size - int64(len(p.data)); left > 0; left -= mib {
		_, _ = w.Write(emptyMiB[:min(left, mib)])
	}
	if k == byCksum {
		return crc.String()
	}
	return hex.EncodeToString(sha.Sum(nil))
}

// zeroSums saves summing the same few sizes again for every node.
var zeroSums sync.Map

func (k sumKind) ofZeros(size int64) string {
	key := fmt.Sprint(k, " ", size)
	sum, known := zeroSums.Load(key)
	if !known {
		sum = k.of(patch{span: span{0, size}})
		zeroSums.Store(key, sum)
	}
	return sum.(string)
}

var sumLine = lazy.Regexp(`^([0-9a-f]{64}) +-$|^([0-9]+) [0-9]+$`)

// sums returns the sum of each span of the disk. With uncached, they must be whole MiB.
func (d *device) sums(ctx context.Context, kind sumKind, spans []span, uncached bool) ([]string, error) {
	if d.tools[string(kind)] == "" {
		return d.sumHere(ctx, kind, spans)
	}
	var commands strings.Builder
	if uncached || d.direct {
		commands.WriteString("rh_avoid_cache\n")
	}
	for _, s := range spans {
		size, first, count := s.blocks()
		fmt.Fprintf(&commands, "rh_sum %d %d %d\n", size, first, count)
	}
	env := maps.Clone(d.env)
	env["RH_SUM"] = string(kind)
	out, err := d.host.Output(ctx, script("describe", "open", "sum")+commands.String(), env)
	if err != nil {
		return nil, err
	}
	var sums []string
	for line := range strings.Lines(out) {
		match := sumLine().FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			return nil, fault.Errorf(fault.Permanent, "%s; the disk may be failing", strings.TrimSpace(fleet.Clean(line)))
		}
		sums = append(sums, match[1]+match[2])
	}
	if len(sums) != len(spans) {
		return nil, fault.Errorf(fault.Permanent, "%s gave %d sums for %d parts of the disk", kind, len(sums), len(spans))
	}
	return sums, nil
}

// sumHere is for a node that lacks the program.
func (d *device) sumHere(ctx context.Context, kind sumKind, spans []span) (sums []string, _ error) {
	for _, s := range spans {
		data, err := d.read(ctx, s)
		if err != nil {
			return nil, err
		}
		sums = append(sums, kind.of(put(s.at, data)))
	}
	return sums, nil
}

// notZero returns the spans that hold anything but zeros.
func (d *device) notZero(ctx context.Context, kind sumKind, spans []span, uncached bool) (found []span, _ error) {
	sums, err := d.sums(ctx, kind, spans, uncached)
	if err != nil {
		return nil, err
	}
	for i, s := range spans {
		if sums[i] != kind.ofZeros(s.size) {
			found = append(found, s)
		}
	}
	return found, nil
}

// readBack fails unless the disk holds the patches. A worn-out SSD may take writes and drop them.
func (d *device) readBack(ctx context.Context, patches []patch) error {
	spans := make([]span, len(patches))
	for i, p := range patches {
		spans[i] = p.span
	}
	found, err := d.sums(ctx, bySHA256, spans, false)
	if err != nil {
		return err
	}
	for i, p := range patches {
		if found[i] != bySHA256.of(p) {
			return notReadBack(p.at)
		}
	}
	return nil
}

func notReadBack(at int64) error {
	return fault.Errorf(fault.Permanent, "what was written at offset %d doesn't read back; "+
		"the disk may be failing or write-protected, so check or replace it", at)
}

// cksum is the CRC of POSIX's program. That takes each byte's bits in the other order than hash/crc32, which is fast
// only in its own. So the bits are reversed going in and coming out.
type cksum struct {
	register uint32
	size     uint64
}

func (c *cksum) Write(p []byte) (int, error) {
	var buffer [4096]byte
	for part := range slices.Chunk(p, len(buffer)) {
		if !all(part, 0) {
			reversed := buffer[:roundUp(int64(copy(buffer[:], part)), 8)]
			for at := 0; at < len(reversed); at += 8 {
				be.PutUint64(reversed[at:], bits.Reverse64(le.Uint64(reversed[at:])))
			}
			part = reversed[:len(part)]
		}
		c.register = ^crc32.Update(^c.register, crc32.IEEETable, part)
	}
	c.size += uint64(len(p))
	return len(p), nil
}

func (c *cksum) String() string {
	end := *c
	for size := c.size; size > 0; size >>= 8 {
		_, _ = end.Write([]byte{byte(size)})
	}
	return strconv.FormatUint(uint64(^bits.Reverse32(end.register)), 10)
}
