// Package newfile gives a file its name only once it is whole, so that no reader or crash finds a part of it.
package newfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const private = 0o600

// Replace puts a file in the place of any that has the name.
func Replace(path string, content []byte, mode fs.FileMode) error {
	return write(path, content, mode, os.Rename)
}

// Create makes a private file. If the name is taken, the error is fs.ErrExist.
func Create(path string, content []byte) error {
	return write(path, content, private, Publish)
}

func write(path string, content []byte, mode fs.FileMode, name func(temporary, path string) error) error {
	// The draft doesn't end as the file does, since some readers take every such file of a folder.
	draft, err := os.CreateTemp(filepath.Dir(path), ".rackhand-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if mode != private { // which it is already, and not every file system has modes
		err = errors.Join(err, draft.Chmod(mode))
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return name(draft.Name(), path)
}

// Publish names a file without replacing another, as a rename would. If the name is taken, the error is fs.ErrExist.
// The caller removes the temporary name.
func Publish(temporary, path string) error {
	if err := os.Link(temporary, path); err != nil {
		// Some file systems have no links. There, an empty file claims the name first.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, private)
		if err != nil {
			return err
		}
		if err := errors.Join(claim.Close(), os.Rename(temporary, path)); err != nil {
			return err
		}
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // not every file system can
		folder.Close()
	}
	return nil
}
