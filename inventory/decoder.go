package inventory

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
)

// A decoder holds what is known while one inventory is read.
type decoder struct {
	// readFile reads included files. eachEntry, if set, is told of each item of nodes, and the nodes that it made.
	readFile  func(path string, limit int64) ([]byte, error)
	eachEntry func(*entry, []*Node)

	file string // the main one, as the user named it
	dir  string
	home string // empty if there is none
	key  string // the key being read, for messages

	files               []sourceFile
	separators, entries int // counted in the files' text, before it is parsed

	inv      *Inventory
	defaults draft
	groups   map[string]*draft
	secrets  map[secretID]*source
	redactor *redactor

	noInterfaceAt int // the line of a netboot section that has neither interface nor listen

	claims      map[claim]claimant
	needs       map[*Node]*needList
	poolHosts   []reference
	stacked     []reference
	secretNodes []reference

	problems Problems
	reported map[Problem]bool
	speller  suggester
	values   int
	stopped  bool // a limit was passed

	asking bool // see ask
	answer *schema
}

// A reference is a name that can only be looked up once all nodes are read.
type reference struct {
	name string
	line int
}

func newDecoder(file, abs string) *decoder {
	d := &decoder{
		readFile: readFile,
		file:     file, dir: filepath.Dir(abs), home: homeDir(),
		defaults: builtIn, secrets: map[secretID]*source{}, redactor: newRedactor(),
		needs: map[*Node]*needList{}, reported: map[Problem]bool{},
	}
	d.inv = &Inventory{
		Path:      abs,
		Tasks:     map[string]*Task{},
		Workflows: map[string]*Workflow{}, Clusters: map[string]*Cluster{}, Pools: map[string]*Pool{},
		redact: d.redactor.redact, conceal: d.redactor.learn,
	}
	return d
}

func homeDir() string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return home
	}
	// Services often run without $HOME.
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return ""
}

// report notes a problem once, however many nodes share the line that has it.
func (d *decoder) report(line int, fix, format string, args ...any) {
	p := Problem{d.file, line, fmt.Sprintf(format, args...), fix}
	if d.stopped || d.reported[p] {
		return
	}
	if len(d.problems) == maxProblems {
		p.Message, p.Fix = fmt.Sprintf("gave up after %d problems", maxProblems), "fix these first"
		d.stopped = true
	}
	d.reported[p] = true
	d.problems = append(d.problems, p)
}

// warn notes something that is allowed, and is probably not what was meant.
func (d *decoder) warn(line int, fix, message string) {
	if p := (Problem{d.file, line, message, fix}); !d.reported[p] && len(d.inv.Warnings) < maxProblems {
		d.reported[p], d.inv.Warnings = true, append(d.inv.Warnings, d.located(p))
	}
}

// reject reports an error in a value of the current key.
func (d *decoder) reject(line int, value string, f *valueError) {
	d.report(line, f.fix, "%s %s %s", d.key, quote(value), f.what)
}

// stop reports a limit that was passed, and ends the reading.
func (d *decoder) stop(line int, fix, format string, args ...any) {
	d.report(line, fix, format, args...)
	d.stopped = true
}

// countValues counts values against the inventory's limit before they are built, and reports whether reading may go on.
func (d *decoder) countValues(line, values int) bool {
	d.values += values
	if d.values > maxValues {
		d.stop(line, "repeat less, or make several inventories of it",
			"aliases, ranges and merging expand to more than %d values", maxValues)
	}
	return !d.stopped
}
