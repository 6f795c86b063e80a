// Package newfile gives a finished file its name, where replacing another would lose something.
package newfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Publish names a file without replacing another, as a rename would. If the name is taken, the error is fs.ErrExist.
// The caller removes the temporary name.
func Publish(temporary, path string) error {
	if err := os.Link(temporary, path); err != nil {
		// Some file systems have no links. There, an empty file claims the name first.
		claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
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
