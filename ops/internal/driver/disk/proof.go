package disk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Reading a whole disk takes hours, so we recognize our own interrupted write from samples. Write zeroes the samples
// first. From then on, wherever it is interrupted, they hold only zeros, the image, and the sectors that its proof
// lists.
const (
	sampleCount = 64
	sampleSize  = mib / 2
	// proofSector is the least that any disk writes at once.
	proofSector = 512
)

// samples are both ends of the disk, the start of each of the image's partitions, and evenly spaced places.
// Mounting a file system changes its start, so a system that has been booted no longer passes for the image.
func (l layout) samples(diskSize int64) []span {
	spans := span{0, diskSize}.ends(wipeDepth)
	starts := []int64{l.seedAt(diskSize)}
	for _, p := range l.partitions {
		starts = append(starts, p.at)
	}
	for i := range int64(sampleCount) {
		starts = append(starts, diskSize/sampleCount*i)
	}
	for _, start := range starts {
		at := max(0, start/sampleSize*sampleSize)
		end := min(roundUp(start+superblockDepth, sampleSize), diskSize)
		if at < end {
			spans = append(spans, span{at, end - at})
		}
	}
	return merge(spans)
}

// proof lists the checksums of the sectors that finish adds to the image. The seed's sectors hold a private key,
// so they can't be kept as they are.
func (l layout) proof(finish []patch) string {
	var sums []string
	for _, p := range finish {
		at := p.at
		for sector := range slices.Chunk(p.data, proofSector) {
			inImage := at < mib && bytes.HasPrefix(l.head[at:], sector)
			if !inImage && !all(sector, 0) {
				sums = append(sums, sectorSum(at, sector))
			}
			at += proofSector
		}
	}
	return strings.Join(sums, " ")
}

func sectorSum(at int64, sector []byte) string {
	sum := sha256.Sum256(slices.Concat(le.AppendUint64(nil, uint64(at)), sector))
	return fmt.Sprintf("%x", sum[:8])
}

// HoldsOnly reports whether the disk's samples hold nothing but what a Write of this image put there,
// however far it came. The proof is the one that Write gave. It changes nothing.
func HoldsOnly(ctx context.Context, h Host, disk fleet.Disk, img *Image, proof string) (bool, error) {
	own, err := holdsOnly(ctx, h, disk, img, strings.Fields(proof))
	if err != nil {
		return false, fmt.Errorf("compare %s with the image: %w", disk, err)
	}
	return own, nil
}

func holdsOnly(ctx context.Context, h Host, disk fleet.Disk, img *Image, sums []string) (bool, error) {
	// The image goes first. It takes longer, and the disk should be read as late as can be.
	var samples []span
	for _, s := range img.layout.samples(disk.Size) {
		for at, end := s.at, s.at+s.size; at < end; at += 2 * mib { // so that a little data doesn't have much fetched
			samples = append(samples, span{at, min(2*mib, end-at)})
		}
	}
	want, err := img.read(ctx, samples)
	if err != nil {
		return false, err
	}
	d, err := open(ctx, h, disk)
	if err != nil {
		return false, err
	}
	used, err := d.notZero(ctx, bySHA256, samples, false)
	if err != nil {
		return false, err
	}
	got, err := d.readAll(ctx, used)
	if err != nil {
		return false, err
	}
	for i, s := range used {
		image := want[slices.Index(samples, s)]
		for offset := int64(0); offset < s.size; offset += proofSector {
			sector := got[i][offset:][:proofSector]
			if empty(sector) || image != nil && partOf(sector, image[offset:]) {
				continue
			}
			if !slices.Contains(sums, sectorSum(s.at+offset, sector)) {
				return false, nil
			}
		}
	}
	return true, nil
}

// partOf reports whether each byte is as wanted, or still zero. A stream can end in the middle of a sector.
func partOf(got, want []byte) bool {
	for i, b := range got {
		if b != 0 && b != want[i] {
			return false
		}
	}
	return true
}

// clearSamples wipes the disk and zeroes the samples, unless they are all zero already.
// Other writers must have been stopped.
func (d *device) clearSamples(ctx context.Context, samples []span) error {
	used, err := d.notZero(ctx, d.fastestSum(), samples, false)
	if err != nil {
		return err
	}
	var zeros []patch
	for _, s := range used {
		zeros = append(zeros, patch{span: s})
	}
	if len(zeros) == 0 {
		return nil
	}
	if err := d.wipe(ctx); err != nil {
		return err
	}
	return d.apply(ctx, zeros)
}
