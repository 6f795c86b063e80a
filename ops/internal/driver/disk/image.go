package disk

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
)

// Image is a file that was read to its end, and found to be a whole disk image.
type Image struct {
	path   string
	info   fs.FileInfo
	stale  atomic.Bool
	layout layout
	// pack stays open for as long as the Image is in use, so it is the same even if the cache is emptied.
	pack   *os.File
	pieces []piece

	fingerprint string
	shares      *shares // nil without a jump host
}

// Size is the image's size once decompressed.
func (img *Image) Size() int64 { return img.layout.size }

var (
	errSum     = errors.New("its SHA-256 is not the inventory's")
	errChanged = errors.New("it changed while it was checked; try again once it is complete")
)

func wrongSum(got, want string) error {
	return fmt.Errorf("%w: it is %s, not %s; fetch it again, or fix sha256", errSum, got, want)
}

func damagedImage(format string, cause error) error {
	return fmt.Errorf("it is corrupt or cut off (%s: %w); fetch or build it again", format, cause)
}

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) &&
		changeTime(a) == changeTime(b)
}

// verify checks a file, unless one with the same content has passed before. An empty sum is not checked.
func verify(ctx context.Context, path, sum string, say func(string)) (*Image, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	start := make([]byte, 512)
	n, _ := f.ReadAt(start, 0) // the fingerprint meets any error again
	// A wrong sum explains a bad qcow2 header, and has a download fetched again. The check tells which it is.
	sumFirst := sum != "" && has(start, 0, qcow2Magic)
	if err := checkStart(start[:n], path); err != nil && !sumFirst {
		return nil, err
	}
	say("reading the image")
	key, err := fingerprint(ctx, f, info.Size(), sum)
	if err != nil {
		return nil, err
	}
	img := loadPack(key)
	if img == nil {
		say("checking the image")
		if img, err = (imageFile{f, info, start[:n], sum, key}).checkAndKeep(ctx); err != nil {
			return nil, err
		}
	}
	img.path, img.info, img.fingerprint = path, info, key
	return img, nil
}

// An imageFile is an image that has yet to be checked.
type imageFile struct {
	*os.File
	info             fs.FileInfo
	start            []byte
	sum, fingerprint string
}

func (f imageFile) checkAndKeep(ctx context.Context) (_ *Image, err error) {
	out, err := newPackFile()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			out.discard()
		}
	}()
	index, err := f.check(ctx, out)
	if err != nil {
		return nil, err
	}
	l, err := parseLayout(index.Head, index.Size)
	if err != nil {
		return nil, err
	}
	// The pack must be of the content that its name stands for.
	if index.Fingerprint, err = fingerprint(ctx, f.File, f.info.Size(), f.sum); err != nil {
		return nil, err
	}
	if now, err := f.Stat(); err != nil || !unchanged(f.info, now) || index.Fingerprint != f.fingerprint {
		return nil, cmp.Or(err, errChanged)
	}
	return &Image{layout: l, pack: out.file, pieces: index.Pieces}, out.keep(index)
}

// check reads the file to its end, and writes its frames to out.
func (f imageFile) check(ctx context.Context, out io.Writer) (index packIndex, err error) {
	sha, whole := sha256.New(), io.Reader(contextReader{ctx, io.NewSectionReader(f, 0, f.info.Size())})
	if f.sum != "" {
		whole = io.TeeReader(whole, sha)
	}
	in, packed := bufio.NewReaderSize(whole, 256<<10), compressionOf(f.start)
	format, content := string(packed), io.Reader(in)
	var badHeader error
	if has(f.start, 0, qcow2Magic) {
		format = "qcow2"
		content, badHeader = newQcow2Reader(f)
	}
	content, damage := packed.reader(content)
	if damage == nil && badHeader == nil {
		raw := &rawImage{r: contextReader{ctx, content}}
		if index, err = raw.pack(out); err != nil {
			return index, err
		}
		damage = raw.damage
	}
	// A wrong sum explains damage, so it is told first.
	if _, err := io.Copy(io.Discard, in); err != nil || ctx.Err() != nil {
		return index, errors.Join(err, ctx.Err())
	}
	if got := hex.EncodeToString(sha.Sum(nil)); f.sum != "" && got != f.sum {
		return index, wrongSum(got, f.sum)
	}
	if badHeader != nil {
		return index, badHeader
	}
	if damage == nil && packed == useXz && !hasXzFooter(f, f.info.Size()) {
		damage = io.ErrUnexpectedEOF
	}
	if damage != nil {
		return index, damagedImage(format, damage)
	}
	if err := rejectOtherFormats(index.Head, "FILE"); err != nil {
		return index, fmt.Errorf("once unpacked with %s, %w", packed, err)
	}
	return index, nil
}

// A rawImage is an image as it is unpacked. It keeps the file's faults apart from those of the pack's disk.
type rawImage struct {
	r      io.Reader
	size   int64
	ended  bool
	damage error
}

// next fills the block, with zeros past the end. io.ReadFull would make a clean end look like a file that is cut off.
func (r *rawImage) next(block []byte) {
	for len(block) > 0 && !r.ended {
		n, err := r.r.Read(block)
		block, r.size, r.ended = block[n:], r.size+int64(n), err != nil
		if !errors.Is(err, io.EOF) {
			r.damage = err
		}
	}
	clear(block)
}

func (r *rawImage) pack(out io.Writer) (packIndex, error) {
	p, err := newPacker(out)
	head, block := make([]byte, mib), make([]byte, mib)
	r.next(head)
	for at := int64(mib); !r.ended && err == nil; at += mib {
		r.next(block)
		err = p.add(at, block)
	}
	err = cmp.Or(err, p.endPiece())
	return packIndex{Head: head, Size: r.size, Pieces: p.pieces}, err
}

// contextReader is a reader that ends with a context.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
