package importer

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxTitleLines = 50
	maxColumns    = 16384 // as in Excel
	blankRow      = ",;|\"\t \n"
)

var (
	nameColumns = []string{
		"hostname", "name", "nodename", "servername", "node", "server", "host", "machine",
		"device", "devicename", "fqdn",
	}
	addressColumns = []string{
		"ipaddress", "ip", "address", "ipaddr", "ipv4", "ipv4address", "hostip", "nodeip",
		"osip", "primaryip", "ipv6", "ipv6address",
	}
	reachColumns = slices.Concat(addressColumns, macNames, bmcNames)
)

// A header is the row that names the columns.
type header struct {
	line   int
	rest   string // the text from that line on
	comma  rune
	spaced bool // a space follows each separator
	titled bool // text stands above it
}

func (h header) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = h.comma, -1, h.spaced
	return r
}

// findHeader takes the first line that names two known columns, or else a first line that is just one.
// What looks like a comment can be the header only in a file that is named as a table.
func findHeader(text string, namedTable bool) (header, bool) {
	var lone header
	h := header{rest: text}
	for line := range strings.Lines(text) {
		h.line++
		if h.line > maxTitleLines || len(line) > 1<<16 {
			break
		}
		for _, h.comma = range ",;\t|" {
			h.spaced = h.comma != '\t' &&
				strings.Count(line, string(h.comma)+" ") == strings.Count(line, string(h.comma))
			cells, _ := h.reader(line).Read() // a title need not be valid CSV
			known := 0
			for _, cell := range cells {
				// A colon or a bracket makes it a line of YAML or INI.
				if !strings.ContainsAny(cell, ":=[{") && identifies(columnName(cell)) {
					known++
				}
			}
			if !namedTable && strings.ContainsAny(line[:1], "#; ") {
				break
			}
			if known > 1 {
				return h, true
			}
			if known == 1 && h.line == 1 && len(cells) == 1 && lone.line == 0 {
				lone = h
			}
		}
		h.titled = h.titled || strings.Trim(line, blankRow) != "" && !strings.HasPrefix(line, "sep=")
		h.rest = h.rest[len(line):]
	}
	return lone, lone.line > 0
}

// identifies reports whether a column tells one server from another.
func identifies(name string) bool {
	return slices.Contains(nameColumns, name) || slices.Contains(reachColumns, name)
}

// columnName leaves out a remark, as in "MAC (boot NIC)", unless that may change the meaning, as in "IP (iDRAC)".
func columnName(cell string) string {
	name, remark, remarked := strings.Cut(cell, "(")
	name = fold(name)
	if !remarked {
		return name
	}
	words := strings.FieldsFunc(strings.ToLower(remark), func(r rune) bool { return !unicode.IsLetter(r) })
	says := func(word string) bool { return slices.Contains(words, word) }
	own := slices.IndexFunc(bmcPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	switch said := slices.IndexFunc(bmcPrefixes, says); {
	case says("redfish") && !says("ipmi"):
		if own >= 0 {
			name = strings.TrimPrefix(name, bmcPrefixes[own])
		}
		return "redfish" + name
	case own >= 0:
		return name
	case said >= 0:
		return bmcPrefixes[said] + name
	case (says("os") || says("ssh")) &&
		(name == "port" || slices.Contains(userWords, name) || slices.Contains(passwordWords, name)):
		return "ssh" + name
	case says("mgmt"), says("management"): // the BMC at one site, and the system at another
		return fold(cell)
	}
	return name
}

func (c *converter) readCSV(file string, head header) {
	if head.titled {
		c.note(nil, place{file, head.line}, "", "the header is on this line, and the text above it was left out")
	}
	rows := 0
	for line := range strings.Lines(head.rest) {
		if strings.Trim(line, blankRow) != "" {
			rows++
		}
	}
	// The reader makes all of a row's cells at once.
	if whole := (place{file: file}); !c.roomFor(whole, rows-1) ||
		!c.countValues(whole, strings.Count(head.rest, string(head.comma))) {
		return
	}
	var t *sheet
	for r := head.reader(head.rest); c.failure == nil; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			c.fail(place{file, head.line - 1 + bad.StartLine},
				`put the whole cell in quotes, and write a quote inside it as ""`, "a quote is stray, or isn't closed")
			return
		}
		line, _ := r.FieldPos(0)
		if at := (place{file, head.line - 1 + line}); t == nil {
			t = c.newSheet(at, cells)
		} else {
			t.row(at, cells)
		}
	}
}

type sheet struct {
	*converter
	line          int // of the header
	titles, names []string
	named         int // the columns up to the last that has a title
	width         int // of the rows so far
	reaches       bool
}

func (c *converter) newSheet(at place, titles []string) *sheet {
	t := &sheet{converter: c, line: at.line, titles: titles}
	seen := map[string]int{}
	for i, title := range titles {
		name := columnName(title)
		if _, repeated := seen[name]; repeated { // their remarks may tell them apart
			name = fold(title)
		}
		if first, repeated := seen[name]; repeated && name != "" {
			c.fail(at, "rename or remove one", "columns %d and %d are both %s", first+1,
				i+1, showKey(strings.TrimSpace(title)))
		}
		if name != "" {
			t.named = i + 1
		}
		seen[name], t.names = i, append(t.names, name)
		t.reaches = t.reaches || slices.Contains(reachColumns, name)
	}
	return t
}

func (t *sheet) row(at place, cells []string) {
	filled, last := 0, 0
	for i, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			filled, last = filled+1, i
		}
	}
	switch {
	case filled == 0, slices.Equal(cells, t.titles):
		return
	case strings.HasPrefix(cells[0], "#"):
		t.skip(at, "starts with #")
		return
	case t.isHeader(cells):
		if !slices.EqualFunc(cells, t.titles, func(a, b string) bool { return fold(a) == fold(b) }) {
			t.fail(at, "keep one header row, or save each table as a file of its own",
				"this is a second header, unlike the one on line %d", t.line)
		}
		return
	case filled == 1 && len(cells) < t.named:
		t.skip(at, "has a single cell")
		return
	// A separator too many or too few moves every later cell, a password perhaps, under another title.
	case len(cells) < t.named, last >= len(t.titles), len(cells) != cmp.Or(t.width, len(cells)),
		len(cells) > maxColumns:
		t.fail(at, "give every row a cell for each column, and quote a value that holds the separator",
			"the row has %d cells, and not %d", len(cells), cmp.Or(t.width, len(t.titles)))
		return
	}
	t.width = len(cells)
	r := record{}
	for i, cell := range cells[:last+1] {
		if strings.TrimSpace(cell) == "" {
			continue
		}
		v := &value{place: at, text: cell}
		if t.names[i] == "" {
			t.leave(at.file, "column "+strconv.Itoa(i+1))
		} else {
			r[t.names[i]] = field{showKey(strings.TrimSpace(t.titles[i])), v}
		}
	}
	if t.reaches && !r.has(reachColumns) {
		t.skip(at, "has no address, MAC or BMC")
		return
	}
	t.readRow(at, r)
}

// isHeader finds the top of another table, whose passwords may lie under any title of this one.
// A server's row may hold "server" and "ipmi" too, but as its role and protocol, or beside a real address.
func (t *sheet) isHeader(cells []string) bool {
	misplaced := false
	for i, cell := range cells[:min(len(cells), len(t.names))] {
		if strings.ContainsAny(cell, ".:") && slices.Contains(reachColumns, t.names[i]) {
			return false
		}
		misplaced = misplaced || identifies(t.names[i]) && identifies(columnName(cell))
	}
	return misplaced &&
		len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return !identifies(columnName(cell)) })) > 1
}

func (t *sheet) skip(at place, why string) {
	t.note(nil, at, "", "line %d %s, and was left out", at.line, why)
}

func (t *sheet) readRow(at place, r record) {
	h := t.newHost(at, r.take(nameColumns...))
	h.set(addressKey, r.take(addressColumns...))
	if r.has(bmcNames) && !r.has(joined(bmcPrefixes, slices.Concat(userWords, passwordWords))) {
		for name, words := range map[string][]string{"bmcuser": userWords, "bmcpassword": passwordWords} {
			if v := r.take(words...); v != nil {
				r[name] = field{name, v}
				t.note(nil, at, "if they are for SSH, call them ssh_user and ssh_password",
					"the user and password columns were taken as the BMC's")
			}
		}
	}
	h.readCommon(r)
	ssh := family{r, []string{"ssh"}}
	h.set(key{"ssh", "user"}, ssh.take(userWords...))
	h.set(sshPort, ssh.take("port"))
	h.setSecret(sshPassword, ssh.take(passwordWords...))
	t.leaveRest(r)
}
