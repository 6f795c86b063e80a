package disk

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Blank reports whether the disk's first and last MiB hold nothing at all. Every partition table, file system,
// RAID and LVM has a signature in one of them, and what has none, such as plain encryption, may still be data.
func Blank(ctx context.Context, h Host, disk fleet.Disk) (bool, error) {
	d, err := open(ctx, h, disk)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", disk, err)
	}
	ends := span{0, d.Size}.ends(mib)
	sums, err := d.sums(ctx, bySHA256, ends, false)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", disk, err)
	}
	for i, end := range ends {
		if sums[i] != bySHA256.ofZeros(end.size) && sums[i] != bySHA256.of(put(0, bytes.Repeat([]byte{0xff}, int(end.size)))) {
			return false, nil
		}
	}
	return true, nil
}

// empty allows for flash, some of which reads as ones when erased.
func empty(data []byte) bool { return all(data, 0) || all(data, 0xff) }

func all(data []byte, b byte) bool { return bytes.Count(data, []byte{b}) == len(data) }

// Wipe zeroes both ends of the disk and of each partition, so that no signature comes back under a later table.
// It is not a secure erase.
func Wipe(ctx context.Context, h Host, disk fleet.Disk) error {
	d, err := open(ctx, h, disk)
	if err == nil {
		err = d.wipe(ctx)
	}
	if err != nil {
		return fmt.Errorf("wipe %s: %w", disk, err)
	}
	return nil
}

// wipeDepth reaches the deepest signature, which is LUKS2's spare header at 4 MiB.
const wipeDepth = 5 * mib

func (d *device) wipe(ctx context.Context) error {
	if err := d.stopOtherWriters(ctx); err != nil {
		return err
	}
	parts, err := partitions(func(s span) ([]byte, error) { return d.read(ctx, s) }, d.Size, d.sector)
	if err != nil {
		return err
	}
	whole := span{0, d.Size}
	spans := whole.signatures()
	for _, p := range parts {
		spans = append(spans, p.signatures()...)
	}
	// The first MiB goes last: a wipe that is cut short can find the partitions again, and doesn't look finished.
	head := whole.ends(mib)[0]
	var patches []patch
	for _, s := range merge(spans) {
		if from := max(s.at, head.size); from < s.at+s.size {
			patches = append(patches, patch{span: span{from, s.at + s.size - from}})
		}
	}
	if err := d.apply(ctx, append(patches, patch{span: head})); err != nil {
		return err
	}
	zeroed := []patch{{span: head}, {span: whole.ends(mib)[1]}}
	for _, p := range parts {
		zeroed = append(zeroed, patch{span: p.ends(superblockDepth)[0]})
	}
	return d.readBack(ctx, zeroed)
}

// superblockDepth reaches the signature of every common file system. The deepest is btrfs's, at 64 KiB.
const superblockDepth = 128 << 10

// stopOtherWriters ends an earlier write, which could otherwise add a table after we have looked.
func (d *device) stopOtherWriters(ctx context.Context) error { return d.apply(ctx, nil) }

// signatures are the places where a disk or a partition may be labelled. Since Squid, Ceph keeps spare labels at 1, 10,
// 100 and 1,000 GiB, and takes a disk that has one for an OSD. The depth allows for LVM's header before its volume.
func (s span) signatures() []span {
	spans := s.ends(wipeDepth)
	for at := int64(1 << 30); at <= 1000<<30 && at < s.size; at *= 10 {
		spans = append(spans, span{s.at + at, min(wipeDepth, s.size-at)})
	}
	return spans
}

func (s span) ends(depth int64) []span {
	depth = min(depth, s.size)
	return []span{{s.at, depth}, {s.at + s.size - depth, depth}}
}

// merge joins the spans that touch.
func merge(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.at, b.at) })
	for _, s := range spans {
		if i := len(merged) - 1; i >= 0 && s.at <= merged[i].at+merged[i].size {
			merged[i].size = max(merged[i].size, s.at+s.size-merged[i].at)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}
