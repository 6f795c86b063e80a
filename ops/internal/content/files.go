// Package content works out what a step puts on a node: its file, as rendered for that node, and a checksum of that.
//
// A Files reads each file once and keeps it. A plan and its run share one, so that a file which is edited in the middle of
// a rollout doesn't reach any node unconfirmed.
package content

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"sync"
)

// The sizes up to which a file is kept in memory. Of a larger upload only the checksum is.
const (
	maxKept     = 1 << 20
	maxTemplate = 64 << 20
)

// Files is this machine's files as they were when each was first needed. The zero value is ready for use.
type Files struct {
	mu    sync.Mutex
	files map[fileKey]func() *file
	// wanted has what Configure has worked out, by node.
	wanted sync.Map
}

type fileKey struct {
	path  string
	limit int64
}

type file struct {
	info fs.FileInfo
	data []byte
	kept bool
	sum  [sha256.Size]byte
	err  error
}

func (f *Files) read(key fileKey) *file {
	f.mu.Lock()
	if f.files == nil {
		f.files = map[fileKey]func() *file{}
	}
	read := f.files[key]
	if read == nil {
		read = sync.OnceValue(key.read)
		f.files[key] = read
	}
	f.mu.Unlock()
	return read()
}

func (key fileKey) read() *file {
	got := &file{}
	got.err = got.load(key)
	if pathErr, ok := errors.AsType[*fs.PathError](got.err); ok {
		got.err = fmt.Errorf("can't be read: %w", pathErr.Err)
	}
	return got
}

func (f *file) load(key fileKey) (err error) {
	// A pipe would block, and would have nothing left for a second node.
	if f.info, err = os.Stat(key.path); err != nil {
		return err
	} else if !f.info.Mode().IsRegular() {
		return errors.New("is not a regular file")
	}
	if f.kept = f.info.Size() <= key.limit; f.kept {
		f.data, err = os.ReadFile(key.path)
		f.sum = sha256.Sum256(f.data)
		return err
	}
	r, err := os.Open(key.path)
	if err != nil {
		return err
	}
	defer r.Close()
	h := sha256.New()
	_, err = io.Copy(h, r)
	h.Sum(f.sum[:0])
	return err
}

// Current returns f if the files that it has read are unchanged, and otherwise a Files that has them as they are now.
func (f *Files) Current() *Files {
	f.mu.Lock()
	known := make(map[fileKey]func() *file, len(f.files))
	for key, read := range f.files {
		known[key] = read
	}
	f.mu.Unlock()
	changed := false
	for key, read := range known {
		if !read().isCurrent(key) {
			changed = true
			delete(known, key)
		}
	}
	if !changed {
		return f
	}
	return &Files{files: known}
}

// isCurrent trusts the size and the time of a large file, to spare reading it. Its upload checks the content.
func (f *file) isCurrent(key fileKey) bool {
	if f.kept || f.err != nil {
		now := key.read()
		return now.sum == f.sum && (now.err == nil) == (f.err == nil)
	}
	info, err := os.Stat(key.path)
	return err == nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime())
}

// open gives the file's content as it was read. A large file is read again, and fails at its end if it has changed.
func (f *file) open(path string) (io.ReadCloser, error) {
	if f.kept {
		return io.NopCloser(bytes.NewReader(f.data)), nil
	}
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &checkedFile{r, sha256.New(), f.sum}, nil
}

type checkedFile struct {
	file *os.File
	hash hash.Hash
	want [sha256.Size]byte
}

func (c *checkedFile) Read(p []byte) (int, error) {
	n, err := c.file.Read(p)
	c.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && !bytes.Equal(c.hash.Sum(nil), c.want[:]) {
		err = fmt.Errorf("%s has changed since the plan was confirmed", c.file.Name())
	}
	return n, err
}

func (c *checkedFile) Close() error { return c.file.Close() }
