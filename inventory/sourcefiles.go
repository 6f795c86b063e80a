package inventory

import (
	"fmt"
	"sort"
)

// A sourceFile is the main file or an included one. Each has its own range of line numbers, so that one int says both
// which file and which line: its line N is base+N, and base itself stands for the whole file.
type sourceFile struct {
	shown string // the path for problems, which is relative if the user named the main file that way
	short string // the path from the main file's folder
	base  int
	end   int // the last number of its range
}

// sourceFiles are the files that have been read so far.
type sourceFiles struct{ files []sourceFile }

// addFile gives a file its range of line numbers, and returns their base.
func (s *sourceFiles) addFile(shown, short string, text []byte) int {
	base := 0
	if len(s.files) > 0 {
		base = s.files[len(s.files)-1].end + 1
	}
	// YAML has several kinds of line break, but no file has more lines than bytes.
	s.files = append(s.files, sourceFile{shown, short, base, base + len(text) + 2})
	return base
}

func (s *sourceFiles) fileOf(line int) sourceFile {
	return s.files[sort.Search(len(s.files)-1, func(i int) bool { return s.files[i].end >= line })]
}

// where words a line for a message about the line from: "on line 3", or "at racks/a1.yaml:3" if it is in another file.
func (s *sourceFiles) where(line, from int) string {
	f := s.fileOf(line)
	if f == s.fileOf(from) {
		return fmt.Sprintf("on line %d", line-f.base)
	}
	return fmt.Sprintf("at %s:%d", f.shown, line-f.base)
}

// located turns a problem's line number into a file and a line of it.
func (s *sourceFiles) located(p Problem) Problem {
	f := s.fileOf(p.Line)
	p.File, p.Line = f.shown, p.Line-f.base
	return p
}
