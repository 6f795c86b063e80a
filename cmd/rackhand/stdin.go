package main

import (
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// exec reads its standard input only when it is told to. Otherwise it would swallow the list of a "while read" loop,
// and wait for ever on the pipe that a CI job leaves open.

// maxInput bounds that input, which is held in memory so that a node whose turn comes late gets all of it too.
const maxInput = 64 << 20

// mayHaveInput reports whether a file or pipe holds something, or may yet. It neither reads nor waits.
func mayHaveInput(in *os.File) bool {
	info, err := in.Stat()
	switch {
	case err != nil, info.Mode()&os.ModeCharDevice != 0: // a terminal, or /dev/null
		return false
	case info.Mode().IsRegular():
		offset, err := in.Seek(0, io.SeekCurrent)
		return err != nil || offset < info.Size()
	}
	poll := []unix.PollFd{{Fd: int32(in.Fd()), Events: unix.POLLIN}}
	_, err = unix.Poll(poll, 0)
	return err != nil || poll[0].Revents != unix.POLLHUP
}

// readInput reads to the end before any command starts, so that none acts on a part.
func readInput(ctx context.Context, in io.Reader) ([]byte, error) {
	var (
		data []byte
		err  error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		data, err = io.ReadAll(io.LimitReader(in, maxInput+1))
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-done:
	}
	if err != nil {
		return nil, usagef("--stdin: %w", err)
	}
	if len(data) > maxInput {
		return nil, usagef("--stdin takes at most %d MiB, so nothing was run. For a larger file, use: rackhand copy",
			maxInput>>20)
	}
	return data, nil
}
