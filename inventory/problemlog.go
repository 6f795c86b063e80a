package inventory

import "fmt"

// A problemLog gathers what is wrong with the files, and says when reading must stop.
type problemLog struct {
	sourceFiles
	file string // the main one, as the user named it
	key  string // the key being read, for messages

	problems, warnings Problems
	reported           map[Problem]bool
	values             int
	stopped            bool // a limit was passed
}

// report notes a problem once, however many nodes share the line that has it.
func (l *problemLog) report(line int, fix, format string, args ...any) {
	p := Problem{l.file, line, fmt.Sprintf(format, args...), fix}
	if l.stopped || l.reported[p] {
		return
	}
	if len(l.problems) == maxProblems {
		p.Message, p.Fix = fmt.Sprintf("gave up after %d problems", maxProblems), "fix these first"
		l.stopped = true
	}
	l.reported[p] = true
	l.problems = append(l.problems, p)
}

// warn notes something that is allowed, and is probably not what was meant.
func (l *problemLog) warn(line int, fix, message string) {
	if p := (Problem{l.file, line, message, fix}); !l.reported[p] && len(l.warnings) < maxProblems {
		l.reported[p], l.warnings = true, append(l.warnings, l.located(p))
	}
}

// reject reports an error in a value of the current key.
func (l *problemLog) reject(line int, value string, f *valueError) {
	l.report(line, f.fix, "%s %s %s", l.key, quote(value), f.what)
}

// stop reports a limit that was passed, and ends the reading.
func (l *problemLog) stop(line int, fix, format string, args ...any) {
	l.report(line, fix, format, args...)
	l.stopped = true
}

// countValues counts values against the inventory's limit before they are built, and reports whether reading may go on.
func (l *problemLog) countValues(line, values int) bool {
	l.values += values
	if l.values > maxValues {
		l.stop(line, "repeat less, or make several inventories of it",
			"aliases, ranges and merging expand to more than %d values", maxValues)
	}
	return !l.stopped
}
