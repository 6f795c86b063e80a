package ssh

import (
	"io/fs"
	"os"
	"sync"
)

// fileCache parses each file once, and again when it changes.
type fileCache[T any] struct {
	mu    sync.Mutex
	files map[string]cachedFile[T]
}

type cachedFile[T any] struct {
	info  fs.FileInfo
	value T
}

func (c *fileCache[T]) load(path string, parse func([]byte) T) (value T, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return value, err
	}
	if old, ok := c.files[path]; ok && os.SameFile(old.info, info) && old.info.Size() == info.Size() &&
		old.info.ModTime().Equal(info.ModTime()) {
		return old.value, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if c.files == nil {
		c.files = map[string]cachedFile[T]{}
	}
	value = parse(data)
	c.files[path] = cachedFile[T]{info, value}
	return value, nil
}
