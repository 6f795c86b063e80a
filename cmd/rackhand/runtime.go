package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tuneForWatching suits Go's runtime to a command that stays open for days, unless the operator has tuned it.
func tuneForWatching() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40) // or the heap would grow to twice what is in use
	}
	// With few cores, a key would queue behind every probe. Given a thread, the kernel lets it go first.
	const threads = 8
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < threads {
		runtime.GOMAXPROCS(threads)
	}
}
