package inventory

import (
	"os"
	"os/user"
	"path/filepath"
)

// A decoder holds what is known while one inventory is read.
type decoder struct {
	// readFile reads included files. eachEntry, if set, is told of each item of nodes, and the nodes that it made.
	readFile  func(path string, limit int64) ([]byte, error)
	eachEntry func(*entry, []*Node)

	problemLog
	text textReader

	dir  string
	home string // empty if there is none

	inv      *Inventory
	defaults draft
	groups   map[string]*draft
	secrets  map[secretID]*source
	redactor *redactor

	noInterfaceAt int // the line of a netboot section that has neither interface nor listen

	claims      claimBook
	needs       map[*Node]*needList
	poolHosts   []reference
	created     []reference // the clusters that have create
	stacked     []reference
	secretNodes []reference

	speller suggester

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
		problemLog: problemLog{file: file, reported: map[Problem]bool{}},
		readFile:   readFile, dir: filepath.Dir(abs), home: homeDir(),
		defaults: builtIn, secrets: map[secretID]*source{}, redactor: newRedactor(),
		needs: map[*Node]*needList{},
	}
	d.text.problemLog = &d.problemLog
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
