package disk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"
)

// Whatever an image's format, its check turns it into a pack: the parts that aren't empty, as one zstd frame for each
// piece. Nodes get the pack, so no zeros are unpacked or sent, and the file isn't read again. The first MiB is left
// out, since it holds the table and is written last.
const (
	// pieceLimit bounds what a node must hold in memory to check a piece before it writes it.
	pieceLimit = 32 * mib
	// leastGap is the shortest run of zeros that is worth the programs that a node starts to skip it.
	leastGap = 4 * mib
)

// A piece is a run of whole MiB of the raw image. The image's end is filled up with zeros.
type piece struct {
	At, Size      int64
	SHA256, Cksum string // of the raw bytes, as sha256sum and cksum print them
	FrameSize     int64
	FrameSHA256   string
}

func (p piece) span() span { return span{p.At, p.Size} }

// emptyMiB is never written to.
var emptyMiB [mib]byte

// A packer takes an image a MiB at a time.
type packer struct {
	out     *countingWriter
	encoder *zstd.Encoder
	pieces  []piece

	// These are of the last piece, while it is open.
	open          bool
	frameAt       int64
	raw, frameSum hash.Hash
	crc           cksum
}

func newPacker(out io.Writer) (*packer, error) {
	// Each node's decoder needs as much memory as the window.
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(2*mib))
	return &packer{out: &countingWriter{w: out}, encoder: encoder}, err
}

// add takes the MiB at that offset, which must lie past all before it.
func (p *packer) add(at int64, block []byte) error {
	if all(block, 0) {
		return nil
	}
	if len(p.pieces) > 0 {
		last := p.pieces[len(p.pieces)-1]
		if end := last.At + last.Size; at-end < leastGap {
			for ; end < at; end += mib {
				if err := p.write(end, emptyMiB[:]); err != nil {
					return err
				}
			}
		} else if err := p.endPiece(); err != nil {
			return err
		}
	}
	return p.write(at, block)
}

func (p *packer) write(at int64, block []byte) error {
	if !p.open {
		p.pieces = append(p.pieces, piece{At: at})
		p.open, p.frameAt, p.raw, p.frameSum, p.crc = true, p.out.count, sha256.New(), sha256.New(), cksum{}
		p.encoder.Reset(io.MultiWriter(p.out, p.frameSum))
	}
	if _, err := io.MultiWriter(p.encoder, p.raw, &p.crc).Write(block); err != nil {
		return err
	}
	last := &p.pieces[len(p.pieces)-1]
	last.Size += mib
	if last.Size == pieceLimit {
		return p.endPiece()
	}
	return nil
}

func (p *packer) endPiece() error {
	if !p.open {
		return nil
	}
	p.open = false
	err := p.encoder.Close()
	last := &p.pieces[len(p.pieces)-1]
	last.SHA256, last.Cksum = hex.EncodeToString(p.raw.Sum(nil)), p.crc.String()
	last.FrameSize, last.FrameSHA256 = p.out.count-p.frameAt, hex.EncodeToString(p.frameSum.Sum(nil))
	return err
}

type countingWriter struct {
	w     io.Writer
	count int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.count += int64(n)
	return n, err
}

// frames reads the pack from its start.
func (img *Image) frames() *io.SectionReader {
	var size int64
	for _, p := range img.pieces {
		size += p.FrameSize
	}
	return io.NewSectionReader(img.pack, 0, size)
}

// gapLimit is the most that one program zeroes. It can't be killed meanwhile, and a new writer waits for it.
const gapLimit = 1 << 30

// gaps are the image's empty ranges: all that lies past the first MiB, and in no piece.
func (img *Image) gaps() (gaps []span) {
	at := int64(mib)
	until := func(end int64) {
		for ; at < end; at += gapLimit {
			gaps = append(gaps, span{at, min(gapLimit, end-at)})
		}
	}
	for _, p := range img.pieces {
		until(p.At)
		at = p.At + p.Size
	}
	until(roundUp(img.Size(), mib))
	return gaps
}

// read returns parts of the raw image, which must be in order and apart. A part that is all zeros may be nil.
func (img *Image) read(ctx context.Context, spans []span) ([][]byte, error) {
	parts := make([][]byte, len(spans))
	fill := func(from span, r io.Reader) error {
		position := from.at
		for i, s := range spans {
			at, end := max(s.at, from.at), min(s.at+s.size, from.at+from.size)
			if at >= end {
				continue
			}
			if parts[i] == nil {
				parts[i] = make([]byte, s.size)
			}
			if _, err := io.CopyN(io.Discard, r, at-position); err != nil {
				return err
			}
			if _, err := io.ReadFull(r, parts[i][at-s.at:end-s.at]); err != nil {
				return err
			}
			position = end
		}
		return nil
	}
	if err := fill(span{0, mib}, bytes.NewReader(img.layout.head)); err != nil {
		return nil, err
	}
	// Without concurrency, the decoder has nothing to close, and does nothing until it is read.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	var frameAt int64
	for _, p := range img.pieces {
		if err := decoder.Reset(contextReader{ctx, io.NewSectionReader(img.pack, frameAt, p.FrameSize)}); err != nil {
			return nil, err
		}
		if err := fill(p.span(), decoder); err != nil {
			return nil, err
		}
		frameAt += p.FrameSize
	}
	return parts, nil
}
