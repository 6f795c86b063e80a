package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A process that writes holds an exclusive flock on a file of its own, which the kernel drops
// however the process ends.
const pulsePrefix = "alive-"

func (f *folder) self() string { return f.id }

func (f *folder) ownerContext() context.Context { return context.Background() }

func (f *folder) aliveFilePath(owner string) string { return filepath.Join(f.dir, pulsePrefix+owner) }

// lockAliveFile takes this process's flock, and removes the files of processes that have exited. It runs with the
// folder locked, so a file that another process has created but not yet locked is never removed.
func (f *folder) lockAliveFile() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errClosed
	}
	if f.pulse != nil {
		return nil
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if owner, ok := strings.CutPrefix(entry.Name(), pulsePrefix); ok && len(owner) == len(f.id) && !f.alive(owner) {
			_ = os.Remove(f.aliveFilePath(owner)) // it does no harm if it stays
		}
	}
	pulse := flock.New(f.aliveFilePath(f.id), flock.SetFlag(os.O_RDONLY))
	if err := makeFile(pulse.Path()); err != nil {
		return err
	}
	if err := pulse.Lock(); err != nil {
		return errors.Join(err, os.Remove(pulse.Path()))
	}
	f.pulse = pulse
	return nil
}

// checkAliveFile fails if our file has been deleted, since other processes then treat our locks as free.
func (f *folder) checkAliveFile() error {
	f.mu.Lock()
	pulse := f.pulse
	f.mu.Unlock()
	if pulse == nil {
		return nil
	}
	held, err := pulse.Stat()
	if err != nil {
		return err
	}
	there, err := os.Stat(pulse.Path())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, there) {
		return errReplaced
	}
	return err
}

// alive probes with a shared lock, so that two probers never mistake each other for the owner.
// An owner that can't be probed counts as alive.
func (f *folder) alive(owner string) bool {
	probe := flock.New(f.aliveFilePath(owner), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}
