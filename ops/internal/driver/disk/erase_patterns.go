package disk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	patternCount = 64
	patternSize  = 4096
)

// patternSpans are spread evenly over the disk. They leave its first and last MiB alone, so that a disk which
// may be written because it is blank still is when the erase resumes. Those two are zeroed and read back at the end.
func (d *device) patternSpans() (spans []span) {
	margin := int64(mib)
	if d.Size < 3*mib {
		margin = 0
	}
	places := (d.Size - 2*margin) / patternSize
	for i := range int64(patternCount) {
		spans = append(spans, span{margin + i*(places-1)/(patternCount-1)*patternSize, patternSize})
	}
	return slices.Compact(spans)
}

func (d *device) patterns(seed string) (patches []patch) {
	for _, s := range d.patternSpans() {
		unit := sha256.Sum256(fmt.Append(nil, seed, " ", s.at))
		patches = append(patches, put(s.at, bytes.Repeat(unit[:], patternSize/len(unit))))
	}
	return patches
}

// plant writes the patterns and reads them back. Their absence later proves nothing unless they were there.
func (d *device) plant(ctx context.Context, seed string) error {
	patches := d.patterns(seed)
	if err := d.apply(ctx, patches); err != nil {
		return err
	}
	return d.readBack(ctx, patches)
}

// patternsLeft counts the patterns of which any part can still be read. What has taken their place may be
// anything: after a change of its key, a drive reads as noise.
func (d *device) patternsLeft(ctx context.Context, seed string) (left int, err error) {
	found, err := d.readAll(ctx, d.patternSpans())
	if err != nil {
		return 0, err
	}
	for i, p := range d.patterns(seed) {
		if bytes.Contains(found[i], p.data[:sha256.Size]) {
			left++
		}
	}
	return left, nil
}

// verifyErased fails if a pattern is left. Otherwise it zeroes the disk's ends, so that the disk counts as blank.
func (d *device) verifyErased(ctx context.Context, seed string) error {
	left, err := d.patternsLeft(ctx, seed)
	if err != nil {
		return err
	}
	if left > 0 {
		return fault.Errorf(fault.Permanent, "the drive reported success, but %d of %d patterns that were planted "+
			"on it can still be read. Take it that it holds its data: update its firmware and retry, or destroy it",
			left, len(d.patternSpans()))
	}
	ends := span{0, d.Size}.ends(mib)
	zeroes := []patch{{span: ends[0]}, {span: ends[1]}}
	if err := d.apply(ctx, zeroes); err != nil {
		return err
	}
	return d.readBack(ctx, zeroes)
}
