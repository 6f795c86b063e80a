package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// A qcow2 file holds a disk in clusters, found through two levels of tables. The format is in QEMU's
// docs/interop/qcow2. It has no checksums, so damage shows only where it breaks a table or a compressed cluster.
const qcow2Magic = "QFI\xfb"

var be = binary.BigEndian

// These are the header's "incompatible features". A reader must refuse any that it doesn't know.
const (
	qcow2Dirty       = 1 << iota // only the reference counts are out of date, and we don't use them
	qcow2Corrupt                 // QEMU has found damage
	qcow2DataFile                // the clusters are in another file
	qcow2Compression             // the header names the kind of compression
	qcow2Subclusters             // each cluster has 32 parts, which are allocated one by one
	qcow2Known       = 1<<iota - 1
)

// These are parts of a table's entry.
const (
	qcow2Zeros      = 1
	qcow2Offset     = 1<<56 - 1<<9
	qcow2Compressed = 1 << 62
	qcow2Copied     = 1 << 63 // matters only to writers
)

type qcow2Header struct {
	clusterBits uint32
	size        int64 // of the disk
	topTable    int64 // where the L1 table is
	entrySize   int64 // in an L2 table
	zstd        bool
}

func (h qcow2Header) clusterSize() int64 { return 1 << h.clusterBits }

// perTable is how many clusters one L2 table maps.
func (h qcow2Header) perTable() int64 { return h.clusterSize() / h.entrySize }

// parseQcow2Header needs only the file's first 512 bytes, and refuses all that this reader can't follow.
func parseQcow2Header(start []byte) (qcow2Header, error) {
	const flatten = "make one whole file of it: qemu-img convert -O qcow2 OLD NEW"
	if len(start) < 112 {
		return qcow2Header{}, damagedImage("qcow2", io.ErrUnexpectedEOF)
	}
	h := qcow2Header{
		clusterBits: be.Uint32(start[20:]), size: int64(be.Uint64(start[24:])), topTable: int64(be.Uint64(start[40:])),
		entrySize: 8,
	}
	version, features, method := be.Uint32(start[4:]), uint64(0), byte(0)
	if version == 3 {
		features = be.Uint64(start[72:])
	}
	if features&qcow2Compression != 0 {
		method = start[104]
	}
	if features&qcow2Subclusters != 0 {
		h.entrySize = 16
	}
	h.zstd = method == 1
	switch tables := int64(be.Uint32(start[36:])); {
	case version != 2 && version != 3:
		return h, fmt.Errorf("it is a qcow file of version %d, not 2 or 3; "+
			"convert it: qemu-img convert -O raw OLD NEW", version)
	case be.Uint64(start[8:]) != 0:
		return h, errors.New("it is a qcow2 file with a backing file, so it holds only a part of the disk; " + flatten)
	case features&qcow2DataFile != 0:
		return h, errors.New("it is a qcow2 file with an external data file; " + flatten)
	case be.Uint32(start[32:]) != 0:
		return h, errors.New("it is an encrypted qcow2 file; decrypt it with qemu-img convert")
	case features&qcow2Corrupt != 0:
		return h, damagedImage("qcow2", errors.New("QEMU has marked it as corrupt"))
	case features&^qcow2Known != 0 || method > 1:
		return h, errors.New("it is a qcow2 file with features that rackhand doesn't know; " +
			"convert it: qemu-img convert -O raw OLD NEW")
	case h.clusterBits < 9 || h.clusterBits > 21 || h.size < 0 || h.topTable <= 0 && h.size > 0,
		h.topTable%h.clusterSize() != 0, h.size > 0 && (h.size-1)/h.clusterSize()/h.perTable() >= tables:
		return h, damagedImage("qcow2", errors.New("its header makes no sense"))
	}
	return h, nil
}

// qcow2Reader gives the disk from start to end, with zeros wherever the file stores nothing. It holds one table and
// one cluster at a time, and never opens another file.
type qcow2Reader struct {
	qcow2Header
	file io.ReaderAt

	next            int64  // the number of the cluster after this one
	table, cluster  []byte // the table is all zeros where the file has none
	unread, scratch []byte
	inflater        io.Reader
	zstdDecoder     *zstd.Decoder
}

func newQcow2Reader(file io.ReaderAt) (*qcow2Reader, error) {
	start := make([]byte, 512)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	h, err := parseQcow2Header(start[:n])
	if err != nil {
		return nil, err
	}
	size := h.clusterSize()
	r := &qcow2Reader{
		qcow2Header: h, file: file, table: make([]byte, size), cluster: make([]byte, size),
		scratch: make([]byte, 2*size), inflater: flate.NewReader(nil),
	}
	// Without concurrency, the decoder has nothing to close.
	r.zstdDecoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8*mib))
	return r, err
}

func (r *qcow2Reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		at := r.next * r.clusterSize()
		if at >= r.size {
			return 0, io.EOF
		}
		cluster := r.cluster[:min(r.clusterSize(), r.size-at)]
		if err := r.load(cluster); err != nil {
			return 0, fmt.Errorf("at byte %d of the disk: %w", at, err)
		}
		r.unread = cluster
		r.next++
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

var errQcow2Entry = errors.New("a table's entry makes no sense")

// load fills the next cluster, which is short at the disk's end.
func (r *qcow2Reader) load(cluster []byte) error {
	index := r.next % r.perTable()
	if index == 0 {
		if err := r.loadTable(); err != nil {
			return err
		}
	}
	entry := be.Uint64(r.table[index*r.entrySize:]) &^ qcow2Copied
	offset := int64(entry & qcow2Offset)
	switch {
	case entry&qcow2Compressed != 0:
		return r.decompress(entry &^ qcow2Compressed)
	case entry&^(qcow2Offset|qcow2Zeros) != 0, offset%r.clusterSize() != 0:
		return errQcow2Entry
	case r.entrySize > 8:
		return r.loadParts(cluster, offset, be.Uint64(r.table[index*r.entrySize+8:]))
	case offset == 0, entry&qcow2Zeros != 0:
		clear(cluster)
		return nil
	}
	return r.readAt(cluster, offset)
}

func (r *qcow2Reader) loadTable() error {
	var field [8]byte
	if err := r.readAt(field[:], r.topTable+r.next/r.perTable()*8); err != nil {
		return err
	}
	switch entry := be.Uint64(field[:]) &^ qcow2Copied; {
	case entry == 0:
		clear(r.table)
		return nil
	case entry&^qcow2Offset != 0, int64(entry)%r.clusterSize() != 0:
		return errQcow2Entry
	default:
		return r.readAt(r.table, int64(entry))
	}
}

// loadParts reads a cluster of subclusters. The bitmap's low half says which are stored, and its high half which are
// zeros.
func (r *qcow2Reader) loadParts(cluster []byte, offset int64, bitmap uint64) error {
	stored, zeros := uint32(bitmap), uint32(bitmap>>32)
	if stored&zeros != 0 || stored != 0 && offset == 0 {
		return errQcow2Entry
	}
	clear(cluster)
	size := r.clusterSize() / 32
	for at := int64(0); at < int64(len(cluster)); at += size {
		if stored>>(at/size)&1 == 0 {
			continue
		}
		if err := r.readAt(cluster[at:min(at+size, int64(len(cluster)))], offset+at); err != nil {
			return err
		}
	}
	return nil
}

// decompress reads a compressed cluster. Its entry has the offset, and above that how many more sectors it touches.
func (r *qcow2Reader) decompress(entry uint64) error {
	offsetBits := 70 - r.clusterBits
	offset, sectors := int64(entry&(1<<offsetBits-1)), int64(entry>>offsetBits)+1
	// The last sector may be shared with the next cluster, or be cut short by the file's end.
	n, err := r.file.ReadAt(r.scratch[:sectors*512-offset%512], offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	packed, plain := bytes.NewReader(r.scratch[:n]), r.inflater
	if r.zstd {
		plain, err = r.zstdDecoder, r.zstdDecoder.Reset(packed)
	} else if resetter, ok := plain.(flate.Resetter); ok {
		err = resetter.Reset(packed, nil)
	}
	if err == nil {
		_, err = io.ReadFull(plain, r.cluster)
	}
	return noEOF(err)
}

func (r *qcow2Reader) readAt(p []byte, offset int64) error {
	_, err := r.file.ReadAt(p, offset)
	return noEOF(err)
}

// noEOF keeps the end of a file that is cut off from passing for the end of the disk.
func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
