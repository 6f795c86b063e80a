package disk

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The pack of an image that has passed its check is kept in the user's cache, under the fingerprint of the image's
// content. The file has the frames, the index, the index's offset in 8 bytes, and a CRC of all that in 4.
const (
	// packVersion must rise when the format changes, or the check refuses more, so that images are checked again.
	packVersion = 2
	trailerSize = 12

	// Packs go when they have been unused for so long, or, oldest first, when together they are larger than this.
	packLifetime = 30 * 24 * time.Hour
	packsLimit   = 10 << 30
	// unfinished starts the name of a pack that is being written.
	unfinished = "rackhand-unfinished-"
)

type packIndex struct {
	Fingerprint string
	Head        []byte
	Size        int64
	Pieces      []piece
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// fingerprint is a SHA-256 over all of a file's content and the sum that it must have. Names and times play no part,
// since a file can change and keep them. Blocks of zeros count by their absence, so holes need not be read.
func fingerprint(ctx context.Context, f *os.File, size int64, sum string) (string, error) {
	const blockSize = 256 << 10
	hash, block := sha256.New(), make([]byte, blockSize)
	fmt.Fprintf(hash, "%d %d %q\n", packVersion, size, sum)
	for at := int64(0); at < size; at += blockSize {
		at = max(at, skipHole(f, at, size)/blockSize*blockSize)
		n, err := f.ReadAt(block, at)
		if err != nil && !errors.Is(err, io.EOF) || ctx.Err() != nil {
			return "", errors.Join(err, ctx.Err())
		}
		if !all(block[:n], 0) {
			hash.Write(le.AppendUint64(nil, uint64(at)))
			hash.Write(block[:n])
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// packFolder is empty if the user has no cache.
func packFolder() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "rackhand", "checked")
}

// loadPack returns nil unless there is an intact pack for the fingerprint.
func loadPack(fingerprint string) *Image {
	dir := packFolder()
	if dir == "" {
		return nil
	}
	f, err := os.Open(filepath.Join(dir, fingerprint))
	if err != nil {
		return nil
	}
	if index, ok := readIndex(f); ok && index.Fingerprint == fingerprint {
		if l, err := parseLayout(index.Head, index.Size); err == nil {
			_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // or else it is only removed sooner
			return &Image{layout: l, pack: f, pieces: index.Pieces}
		}
	}
	f.Close()
	return nil
}

func readIndex(f *os.File) (index packIndex, ok bool) {
	trailer, size := readTrailer(f)
	if !packIsIntact(f) {
		return index, false
	}
	at := int64(le.Uint64(trailer[:]))
	err := json.NewDecoder(io.NewSectionReader(f, at, size-at)).Decode(&index)
	return index, err == nil && len(index.Head) == mib
}

// readTrailer gives a size of zero if it can't be read.
func readTrailer(f *os.File) (trailer [trailerSize]byte, size int64) {
	info, err := f.Stat()
	if err == nil {
		_, err = f.ReadAt(trailer[:], info.Size()-trailerSize)
	}
	if err != nil {
		return trailer, 0
	}
	return trailer, info.Size()
}

func packIsIntact(f *os.File) bool {
	trailer, size := readTrailer(f)
	if size == 0 {
		return false
	}
	crc := crc32.New(castagnoli)
	_, err := io.CopyBuffer(crc, io.NewSectionReader(f, 0, size-4), make([]byte, 256<<10))
	return err == nil && crc.Sum32() == le.Uint32(trailer[8:])
}

// A packFile is a pack that is being written.
type packFile struct {
	file   *os.File
	cached bool
	size   int64
	crc    uint32
}

// newPackFile falls back on a temporary file, which serves only this process.
func newPackFile() (*packFile, error) {
	if dir := packFolder(); dir != "" && os.MkdirAll(dir, 0o700) == nil {
		removeOldPacks(dir, packsLimit)
		if f, err := os.CreateTemp(dir, unfinished); err == nil {
			return &packFile{file: f, cached: true}, nil
		}
	}
	f, err := os.CreateTemp("", unfinished)
	if err != nil {
		return nil, noRoomForPack(err)
	}
	return &packFile{file: f}, os.Remove(f.Name())
}

func noRoomForPack(err error) error {
	return fmt.Errorf("its checked copy can't be kept: %w; make room there, or set XDG_CACHE_HOME", err)
}

func (p *packFile) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.size, p.crc = p.size+int64(n), crc32.Update(p.crc, castagnoli, data[:n])
	if err != nil {
		err = noRoomForPack(err)
	}
	return n, err
}

// keep ends the file, and gives it its name. It needs no sync: a pack that a crash has cut off fails its CRC.
func (p *packFile) keep(index packIndex) error {
	at := p.size
	if err := json.NewEncoder(p).Encode(index); err != nil {
		return err
	}
	if _, err := p.Write(le.AppendUint64(nil, uint64(at))); err != nil {
		return err
	}
	if _, err := p.Write(le.AppendUint32(nil, p.crc)); err != nil {
		return err
	}
	if p.cached {
		// If the cache has been emptied meanwhile, the open file still serves this process.
		_ = os.Rename(p.file.Name(), filepath.Join(filepath.Dir(p.file.Name()), index.Fingerprint))
	}
	return nil
}

func (p *packFile) discard() {
	p.file.Close()
	if p.cached {
		os.Remove(p.file.Name())
	}
}

// removeOldPacks harms no process that uses one, since that has it open.
func removeOldPacks(dir string, limit int64) {
	entries, _ := os.ReadDir(dir) // what can't be listed stays
	var packs []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			packs = append(packs, info)
		}
	}
	slices.SortFunc(packs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range packs {
		total += info.Size()
		age := time.Since(info.ModTime())
		old := age > packLifetime || total > limit
		if strings.HasPrefix(info.Name(), unfinished) {
			old = age > time.Hour // its process was killed
		}
		if old {
			os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
