package host

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"testing/fstest"
)

func (p *process) setEnviron(env map[string]string) {
	var text strings.Builder
	for name, value := range env {
		text.WriteString(name + "=" + value + "\x00")
	}
	p.environ.Store(new(text.String()))
}

// processAt returns the process whose folder under /proc this is, or nil.
func (c *call) processAt(dir string) *process {
	id, ok := strings.CutPrefix(dir, "/proc/")
	if !ok {
		return nil
	}
	if id == "self" {
		return c.process
	}
	pid, _ := strconv.Atoi(id)
	return c.system.processes.find(pid)
}

// processFile returns the content of /proc/PID/stat or /proc/PID/environ.
func (c *call) processFile(name string) (content string, ok bool) {
	p := c.processAt(path.Dir(name))
	if p == nil {
		return "", false
	}
	switch path.Base(name) {
	case "stat":
		return fmt.Sprintf("%d (%s) S %d %d %d%s %d 0 0\n",
			p.pid, p.name, p.parent, p.group.Load(), p.session.Load(), strings.Repeat(" 0", 15), p.start), true
	case "environ":
		return *p.environ.Load(), true
	}
	return "", false
}

// processDir lists the processes in /proc, or the files of one.
func (c *call) processDir(dir string) (entries []fs.DirEntry, ok bool) {
	files := fstest.MapFS{}
	switch {
	case dir == "/proc":
		for _, p := range c.system.processes.list() {
			files[strconv.Itoa(p.pid)] = &fstest.MapFile{Mode: fs.ModeDir | 0o555}
		}
	case c.processAt(dir) != nil:
		files["stat"], files["environ"] = &fstest.MapFile{}, &fstest.MapFile{}
	default:
		return nil, false
	}
	entries, err := files.ReadDir(".")
	return entries, err == nil
}
