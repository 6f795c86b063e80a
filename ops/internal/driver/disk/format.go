package disk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// compression is named after its program.
type compression string

const (
	raw     compression = ""
	useZstd compression = "zstd"
	useGzip compression = "gzip"
	useXz   compression = "xz"
)

func has(data []byte, at int, magic string) bool {
	return len(data) > at && bytes.HasPrefix(data[at:], []byte(magic))
}

func compressionOf(start []byte) compression {
	switch {
	case has(start, 0, "\x28\xb5\x2f\xfd"), has(start, 1, "\x2a\x4d\x18") && start[0]>>4 == 5: // pzstd starts with a frame to skip
		return useZstd
	case has(start, 0, "\x1f\x8b\x08"):
		return useGzip
	case has(start, 0, "\xfd7zXZ\x00"):
		return useXz
	}
	return raw
}

func (c compression) reader(r io.Reader) (io.Reader, error) {
	switch c {
	case useZstd:
		// Without concurrency, the decoder has nothing to close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecoderMaxWindow(2<<30))
	case useGzip:
		return gzip.NewReader(r)
	case useXz:
		return xz.NewReader(bufio.NewReader(r))
	}
	return r, nil
}

// hasXzFooter makes up for the xz reader, which takes a file that is cut between two blocks for a whole one.
func hasXzFooter(f io.ReaderAt, size int64) bool {
	end := make([]byte, min(size, 64<<10))
	_, err := f.ReadAt(end, size-int64(len(end)))
	return err == nil && bytes.HasSuffix(bytes.TrimRight(end, "\x00"), []byte("YZ"))
}

// checkStart refuses what the first 512 bytes of a file show to be of no use.
func checkStart(start []byte, name string) error {
	if has(start, 0, qcow2Magic) {
		_, err := parseQcow2Header(start)
		return err
	}
	return rejectOtherFormats(start, name)
}

// rejectOtherFormats recognizes the files that are often mistaken for a raw image, and says what to do with each.
func rejectOtherFormats(start []byte, name string) error {
	var format string
	switch {
	case has(start, 0, qcow2Magic):
		return errors.New("it is a qcow2 file, which can't be read as a stream; unpack it, and use that file")
	case has(start, 0, "KDMV"), has(start, 0, "# Disk DescriptorFile"):
		format = "vmdk"
	case has(start, 0, "vhdxfile"):
		format = "vhdx"
	case has(start, 0, "conectix"):
		format = "vpc"
	case has(start, 64, "\x7f\x10\xda\xbe"):
		format = "vdi"
	case has(start, 257, "ustar"):
		return fmt.Errorf("it is a tar archive; take the raw image out of it: tar -xf %s", name)
	case has(start, 0, "BZh"), has(start, 0, "PK\x03\x04"):
		return fmt.Errorf("it is packed with bzip2 or zip; unpack %s, and use it raw or with zstd, gzip or xz", name)
	default:
		return nil
	}
	return fmt.Errorf("it is a %s file, not a raw disk image; convert it: qemu-img convert -f %[1]s -O raw %s image.raw", format, name)
}
