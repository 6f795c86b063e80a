package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rackhand/rackhand/internal/newfile"
)

// A File is a place for the metrics, such as in the folder of node_exporter's textfile collector.
type File struct {
	path string
	mode fs.FileMode
}

// CheckFile refuses to replace anything but metrics, so that a slip such as --out inventory.yaml costs nothing.
func CheckFile(path string) (File, error) {
	f := File{path: path, mode: 0o644}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path))
		return f, err
	}
	if err != nil {
		return f, err
	}
	if !info.Mode().IsRegular() {
		return f, fmt.Errorf("%s is not a regular file; leave --out off to print the metrics", path)
	}
	old, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer old.Close()
	const opening = "# HELP " + prefix
	start, err := io.ReadAll(io.LimitReader(old, int64(len(opening))))
	if err != nil {
		return f, err
	}
	if len(start) > 0 && string(start) != opening {
		return f, fmt.Errorf("%s exists and doesn't hold rackhand's metrics; choose another name, or remove it", path)
	}
	f.mode = info.Mode().Perm()
	f.path, err = filepath.EvalSymlinks(path)
	return f, err
}

// Replace writes the file in one step, so that a reader sees all of the old metrics or all of the new.
func (f File) Replace(r Reading) error {
	var text bytes.Buffer
	if err := Write(&text, r, time.Now()); err != nil {
		return err
	}
	return newfile.Replace(f.path, text.Bytes(), f.mode)
}
