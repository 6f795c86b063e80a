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

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

const maxColumns = 16384 // as in Excel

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

// findHeader takes the first line that names two known columns, or else a first line that is just one.
// What looks like a comment can be the header only in a file that is named as a table.
func findHeader(text string, namedTable bool) (sheet.Header, bool) {
	var lone sheet.Header
	head, found := sheet.FindHeader(text, func(h sheet.Header, cells []string) bool {
		if !namedTable && strings.ContainsAny(h.Rest[:1], "#; ") {
			return false
		}
		known := 0
		for _, cell := range cells {
			// A colon or a bracket makes it a line of YAML or INI.
			if !strings.ContainsAny(cell, ":=[{") && identifies(columnName(cell)) {
				known++
			}
		}
		if known == 1 && h.Line == 1 && len(cells) == 1 && lone.Line == 0 {
			lone = h
		}
		return known > 1
	})
	if found {
		return head, true
	}
	return lone, lone.Line > 0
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

func (c *converter) readCSV(file string, head sheet.Header) {
	if head.Titled {
		c.note(nil, place{file, head.Line}, "", "the header is on this line, and the text above it was left out")
	}
	rows := 0
	for line := range strings.Lines(head.Rest) {
		if strings.Trim(line, sheet.BlankRow) != "" {
			rows++
		}
	}
	// The reader makes all of a row's cells at once.
	if whole := (place{file: file}); !c.roomFor(whole, rows-1) ||
		!c.countValues(whole, strings.Count(head.Rest, string(head.Comma))) {
		return
	}
	var t *csvFile
	for r := head.Reader(head.Rest); c.failure == nil; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			c.fail(place{file, head.Line - 1 + bad.StartLine},
				`put the whole cell in quotes, and write a quote inside it as ""`, "a quote is stray, or isn't closed")
			return
		}
		line, _ := r.FieldPos(0)
		if at := (place{file, head.Line - 1 + line}); t == nil {
			t = c.newCSVFile(at, cells)
		} else {
			t.row(at, cells)
		}
	}
}

type csvFile struct {
	*converter
	line          int // of the header
	titles, names []string
	named         int // the columns up to the last that has a title
	width         int // of the rows so far
	reaches       bool
}

func (c *converter) newCSVFile(at place, titles []string) *csvFile {
	t := &csvFile{converter: c, line: at.line, titles: titles}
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

func (t *csvFile) row(at place, cells []string) {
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
func (t *csvFile) isHeader(cells []string) bool {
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

func (t *csvFile) skip(at place, why string) {
	t.note(nil, at, "", "line %d %s, and was left out", at.line, why)
}

func (t *csvFile) readRow(at place, r record) {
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
