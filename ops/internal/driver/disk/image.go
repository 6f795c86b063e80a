package disk

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
)

// Image is a file that was read to its end, and found to be a whole disk image.
type Image struct {
	path   string
	info   fs.FileInfo
	packed compression
	qcow2  bool
	// unpackHere is set when a node's own program could not do it.
	unpackHere bool
	// crc lets each write notice a changed file, at a fraction of SHA-256's cost.
	// For qcow2, which is not read in order, it is the sum of the disk inside.
	crc    uint32
	stale  atomic.Bool
	layout layout
	// second is the raw image's second MiB, by which a write is read back.
	second []byte
}

// Size is the image's size once decompressed.
func (img *Image) Size() int64 { return img.layout.size }

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errSum     = errors.New("its SHA-256 is not the inventory's")
)

func wrongSum(got, want string) error {
	return fmt.Errorf("%w: it is %s, not %s; fetch it again, or fix sha256", errSum, got, want)
}

func damagedImage(format string, cause error) error {
	return fmt.Errorf("it is corrupt or cut off (%s: %w); fetch or build it again", format, cause)
}

// content returns what crc is the sum of. With packed undone, that is the raw image.
func (img *Image) content(f *os.File) (io.Reader, error) {
	if img.qcow2 {
		return newQcow2Reader(f)
	}
	return io.LimitReader(f, img.info.Size()+1), nil
}

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// verify reads a file once, for its sums, its size and its table. An empty sum is not checked.
func verify(ctx context.Context, path, sum string) (*Image, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	img := &Image{path: path}
	if img.info, err = f.Stat(); err != nil {
		return nil, err
	}
	sha, crc := sha256.New(), crc32.New(castagnoli)
	var sums io.Writer = crc
	if sum != "" {
		sums = io.MultiWriter(sha, crc)
	}
	in := bufio.NewReaderSize(io.TeeReader(contextReader{ctx, f}, sums), 256<<10)
	start, _ := in.Peek(512)
	if err := checkStart(start, path); err != nil {
		return nil, err
	}
	img.packed, img.unpackHere = compressionOf(start), longWindow(start)
	img.qcow2 = has(start, 0, qcow2Magic)
	format, content := string(img.packed), io.Reader(in)
	if img.qcow2 {
		if content, err = newQcow2Reader(f); err != nil {
			return nil, err
		}
		crc = crc32.New(castagnoli)
		format, content = "qcow2", io.TeeReader(content, crc)
	}
	head, size, damage := measure(ctx, img.packed, content)
	// A wrong sum explains damage, so it is told first.
	if _, err := io.Copy(io.Discard, in); err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	if got := hex.EncodeToString(sha.Sum(nil)); sum != "" && got != sum {
		return nil, wrongSum(got, sum)
	}
	if damage == nil && img.packed == useXz && !hasXzFooter(f, img.info.Size()) {
		damage = io.ErrUnexpectedEOF
	}
	if damage != nil {
		return nil, damagedImage(format, damage)
	}
	if err := rejectOtherFormats(head, "FILE"); err != nil {
		return nil, fmt.Errorf("once unpacked with %s, %w", img.packed, err)
	}
	img.crc = crc.Sum32()
	img.second = head[mib:]
	img.layout, err = parseLayout(head[:mib], size)
	return img, err
}

// measure decompresses all of an image, and keeps its first two MiB.
func measure(ctx context.Context, c compression, r io.Reader) (head []byte, size int64, err error) {
	if r, err = c.reader(r); err != nil {
		return nil, 0, err
	}
	r = contextReader{ctx, r}
	head, rest := make([]byte, 2*mib), make([]byte, 256<<10)
	for err == nil {
		into := rest
		if size < int64(len(head)) {
			into = head[size:]
		}
		var n int
		n, err = r.Read(into)
		size += int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, size, err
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
