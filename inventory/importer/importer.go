// Package importer turns other tools' lists of servers into an inventory.
package importer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/internal/input"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// StandardInput is the Name of a File that has no path.
const StandardInput = "(standard input)"

// File is one input, and the name that messages give it.
type File struct {
	Name    string
	Content io.Reader
}

// Result is an inventory that inventory.Parse accepts.
type Result struct {
	YAML  string
	Nodes int
	// Notes say what was not carried over, and which variables to set. They never hold a password.
	Notes inventory.Problems
}

// Options are the flags of the import command.
type Options struct {
	// KeepSecrets prints passwords as they are. Otherwise they become {env: NAME}, or {csv: FILE, column: NAME}.
	KeepSecrets bool
	// Map has entries such as "Mgmt IP=bmc.address", and Label the columns that become labels.
	Map, Label []string
	// Sheets are the ones to read of each workbook. With none, they are chosen by their columns.
	Sheets []string
}

// Convert is ConvertWith, for files that need no other option.
func Convert(files []File, keepSecrets bool) (*Result, error) {
	return ConvertWith(files, Options{KeepSecrets: keepSecrets})
}

// ConvertWith makes one inventory of files that belong together. Its error is always inventory.Problems.
func ConvertWith(files []File, o Options) (*Result, error) {
	if len(files) == 0 {
		return nil, inventory.Problems{{File: "import", Message: "there is no file to read", Fix: "name one"}}
	}
	c := newConverter()
	c.sheets = o.Sheets
	if c.readRules(o); c.failure != nil {
		return nil, c.failure
	}
	for _, f := range files {
		c.read(f)
		if c.failure != nil {
			return nil, c.failure
		}
	}
	for _, step := range []func(){
		c.readObjects, c.ansible.readAnsibleHosts, c.checkKinds, c.checkSheetsFound, c.checkRulesUsed,
		c.netBox.noteMissingPages,
		c.nameHosts, c.dropJoinedLogins, c.dropLongUsers, c.dropShared,
	} {
		step()
		if c.failure != nil {
			return nil, c.failure
		}
	}
	whole := place{file: files[0].Name}
	if len(c.hosts) == 0 {
		c.fail(whole, "give the files that list the servers too", "no servers were found")
		return nil, append(c.allNotes(), c.failure...)
	}
	c.settleSecrets(o.KeepSecrets)
	text := render(c.hosts, true)
	if _, err := inventory.Parse("inventory.yaml", []byte(text)); err != nil {
		// The problem's own message may quote a value.
		problems, _ := errors.AsType[inventory.Problems](err)
		c.fail(whole, problems[0].Fix, "the result would not be a valid inventory")
		return nil, c.failure
	}
	return &Result{YAML: text, Nodes: len(c.hosts), Notes: c.allNotes()}, nil
}

// A converter holds what is known while the files are read.
type converter struct {
	hosts   []*host
	checked map[setting]verdict

	// These two formats refer from one file to another, so their hosts are made once all are read.
	objects  map[objectID][]*object
	manifest []*object
	ansible  *ansibleReader
	netBox   *netBoxReader

	rules              rules
	titles             []string // of the last table
	sheets, sheetsSeen []string // those that were asked for, and those that the workbooks have
	passwordColumns    []passwordColumn

	notes   []*note
	noted   map[noteID]*note
	unread  map[string]*unread // by file
	failure inventory.Problems

	size, values int
}

func newConverter() *converter {
	c := &converter{
		noted: map[noteID]*note{}, unread: map[string]*unread{}, checked: map[setting]verdict{},
		objects: map[objectID][]*object{},
	}
	c.ansible, c.netBox = newAnsibleReader(c), &netBoxReader{converter: c, seen: map[string]bool{}}
	return c
}

// A source is a file that has been read.
type source struct {
	name string
	data []byte
}

func (c *converter) read(f File) {
	whole := place{file: f.Name}
	data, err := io.ReadAll(io.LimitReader(f.Content, int64(input.MaxFileSize-c.size)+1))
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		c.fail(whole, "name a readable file", "can't be read: %v", err)
		return
	}
	c.size += len(data)
	if c.size > input.MaxFileSize {
		c.fail(whole, "import it in parts", "the input is larger than %d MiB", input.MaxFileSize>>20)
		return
	}
	if sheet.IsWorkbook(data) {
		c.readWorkbook(source{f.Name, data})
		return
	}
	text := sheet.Text(data)
	if line := firstBinaryLine(text); line > 0 {
		c.fail(place{f.Name, line}, "save the file as UTF-8", "not UTF-8 or UTF-16 text")
		return
	}
	ext := strings.ToLower(filepath.Ext(f.Name))
	namedTable := ext == ".csv" || ext == ".tsv"
	namedYAML := ext == ".yaml" || ext == ".yml" || ext == ".json"
	page := sheet.Page{Text: text}
	head, isTable := c.findHeader(page, namedTable)
	switch {
	case strings.TrimSpace(text) == "":
		c.fail(whole, "name a file that lists servers", "the file is empty")
	case strings.HasPrefix(text, "$ANSIBLE_VAULT"):
		c.fail(whole, "run: ansible-vault view FILE | rackhand import -", "the file is encrypted")
	case ext == ".ini" || !namedTable && looksLikeINI(text):
		c.ansible.readINI(f.Name, text)
	case isTable && !namedYAML:
		c.readCSV(source{f.Name, data}, head)
	case namedTable:
		c.failNoHeader(f.Name, page)
	case !namedYAML && !looksLikeYAML().MatchString(text) && c.failUnknownHeader(f.Name, page):
	case input.Separators([]byte(text)) > input.MaxValues/2: // the parser allocates some 200 bytes for each
		c.fail(whole, "import it in parts", "the file has more than %d keys and list items", input.MaxValues/2)
	default:
		for _, doc := range c.parseYAML(f.Name, text) {
			c.readDocument(doc)
		}
	}
}

var looksLikeYAML = lazy.Regexp(`(?m)\A\s*[\[{]|^\s*(?:- )?[\w"-]+:(?:\s|$)`)

func firstBinaryLine(text string) int {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return number
		}
	}
	return 0
}

func (c *converter) readDocument(doc *value) {
	switch {
	case doc.peek("kind").str() != "":
		c.addObject(doc)
	case isNetBoxPage(doc):
		c.netBox.readNetBoxPage(doc)
	case len(doc.list()) > 0 && isNetBoxDevice(doc.list()[0]):
		c.netBox.readNetBoxDevices(doc.list())
	case doc.peek("platform", "baremetal") != nil:
		c.readInstallConfig(doc)
	case anyChild(doc.peek("nodes"), ironicKeys...):
		c.readIronic(doc.peek("nodes"))
		for name, v := range doc.pairs {
			if name != "nodes" {
				c.leftovers(v, showKey(name))
			}
		}
	case anyChild(doc, ironicKeys...):
		c.readIronic(doc)
	case anyChild(doc, "hosts", "children", "vars") && doc.kind == mapping:
		c.ansible.readAnsibleYAML(doc)
	case c.readPlainLists(doc):
	case doc.peek("apiVersion") != nil && doc.peek("platform") == nil:
		c.failFormat(doc.place, ": this resource has no kind")
	default:
		c.failFormat(doc.place, "")
	}
}

func (c *converter) failFormat(at place, why string) {
	c.fail(at, "import reads .xlsx, CSV with a header row, NetBox's devices, Tinkerbell, Metal3, OpenShift's "+
		"install-config.yaml for bare metal, Ironic, TripleO, Bifrost and Ansible inventories",
		"the format is not recognised%s", why)
}

// fail keeps the first fault that ends the import.
func (c *converter) fail(at place, fix, format string, args ...any) {
	if c.failure == nil {
		c.failure = inventory.Problems{{File: at.file, Line: at.line, Message: fmt.Sprintf(format, args...), Fix: fix}}
	}
}

// countValues counts values against the input's limit before they are built, and reports whether reading may go on.
func (c *converter) countValues(at place, values int) bool {
	c.values += values
	if c.values > input.MaxValues {
		c.fail(at, "repeat less, or import it in parts", "the input expands to more than %d values", input.MaxValues)
	}
	return c.failure == nil
}

// roomFor reports whether an inventory may have that many nodes.
func (c *converter) roomFor(at place, nodes int) bool {
	if nodes > input.MaxNodes {
		c.fail(at, "import it in parts", "there are more than %d servers", input.MaxNodes)
	}
	return c.failure == nil
}
