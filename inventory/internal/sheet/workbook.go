package sheet

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/input"
)

// A workbook is a zip archive of XML parts (ECMA-376). It is read with the standard library, since the spreadsheet
// libraries build their tables when the program starts, which would slow every command.

// The limits of a workbook, which docs/import.md lists.
const (
	maxUnpacked  = 64 << 20
	maxCells     = 5_000_000 // with the empty ones to the left of a value
	bytesPerCell = 64        // longer text counts as several cells
	maxSheets    = 256
	// MaxColumns is as in Excel.
	MaxColumns = 16384
)

const (
	zipMagic = "PK\x03\x04"
	// oleMagic starts both an .xls file and an .xlsx file that is encrypted.
	oleMagic = "\xd0\xcf\x11\xe0"
)

var (
	errDamaged = errors.New("the workbook is damaged or cut short; save it again, or save the sheet as CSV")
	errNotXLSX = errors.New("this is an archive, but not an .xlsx workbook; save it as .xlsx, or save the sheet as CSV")
)

// IsWorkbook reports whether data is for ReadWorkbook, and not text.
func IsWorkbook(data []byte) bool {
	return bytes.HasPrefix(data, []byte(zipMagic)) || bytes.HasPrefix(data, []byte(oleMagic))
}

type workbook struct {
	parts   map[string]*zip.File // by their names in lower case
	strings []string
	formats []string // the number format of each cell style
	// uncalculated says that the program that wrote it left the formulas for Excel to work out.
	uncalculated bool

	cells, rows int
}

// ReadWorkbook returns the sheets in their order. Its errors read "what is wrong; what to do".
func ReadWorkbook(data []byte) ([]Page, error) {
	w, err := openWorkbook(data)
	if err != nil {
		return nil, err
	}
	root, err := w.links("")
	main := root.ofType("officeDocument")
	if err != nil || !strings.HasSuffix(main, ".xml") || strings.HasPrefix(main, "word/") {
		return nil, errNotXLSX
	}
	var book struct {
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
		Calc struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
	}
	linked, err := w.links(main)
	if err != nil || w.decode(main, &book) != nil {
		return nil, errDamaged
	}
	if len(book.Sheets) > maxSheets {
		return nil, fmt.Errorf("the workbook has more than %d sheets; split it", maxSheets)
	}
	w.uncalculated = book.Calc.OnLoad
	if err := w.readStrings(linked.ofType("sharedStrings")); err != nil {
		return nil, err
	}
	if err := w.readFormats(linked.ofType("styles")); err != nil {
		return nil, err
	}
	var pages []Page
	for _, s := range book.Sheets {
		if Printable(s.Name) == "" {
			return nil, errDamaged
		}
		p := Page{Name: Printable(s.Name), Hidden: s.State != "" && s.State != "visible"}
		if p.rows, err = w.readRows(p.Name, linked.withID(s.ID)); err != nil {
			return nil, err
		}
		pages = append(pages, p)
	}
	return pages, nil
}

func openWorkbook(data []byte) (*workbook, error) {
	if bytes.HasPrefix(data, []byte(oleMagic)) {
		return nil, errors.New("this is an old .xls workbook, or one with a password; " +
			"save it as .xlsx with no password, or save the sheet as CSV")
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the workbook is larger than %d MiB; split it, or save the sheet as CSV", MaxSize>>20)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errDamaged
	}
	w, room := &workbook{parts: map[string]*zip.File{}}, uint64(maxUnpacked)
	for _, f := range archive.File {
		// The zip reader stops at the size that is given here, so a part can't lie about it.
		if f.UncompressedSize64 > room {
			return nil, fmt.Errorf("the workbook unpacks to more than %d MiB; split it, or save the sheet as CSV",
				maxUnpacked>>20)
		}
		room -= f.UncompressedSize64
		w.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	return w, nil
}

// open gives each part once, so that many sheets can't multiply the work by naming the same one.
func (w *workbook) open(name string) (*xml.Decoder, error) {
	f := w.parts[name]
	if f == nil {
		return nil, errDamaged
	}
	delete(w.parts, name)
	r, err := f.Open()
	if err != nil {
		return nil, errDamaged
	}
	defer r.Close()
	data, err := io.ReadAll(r) // to its end, where the checksum is compared
	if err != nil {
		return nil, errDamaged
	}
	return xml.NewDecoder(bytes.NewReader(data)), w.measure(data)
}

// measure refuses a part with too many rows or levels before the parser, which is much slower, starts on it.
func (w *workbook) measure(data []byte) error {
	depth, filled := 0, false
	for piece := range bytes.SplitSeq(data, []byte("<")) {
		tag, _, _ := bytes.Cut(piece, []byte(">"))
		switch {
		case len(tag) == 0, tag[0] == '?', tag[0] == '!', tag[len(tag)-1] == '/':
		case tag[0] != '/':
			depth++
		default:
			depth--
			switch string(tag[bytes.LastIndexAny(tag, "/:")+1:]) {
			case "v", "is":
				filled = true
			case "row":
				if filled {
					w.rows, filled = w.rows+1, false
				}
			}
		}
		if depth > input.MaxDepth {
			return errDamaged
		}
	}
	if w.rows > input.MaxNodes+MaxTitleLines {
		return fmt.Errorf("the workbook has more than %d rows; split it", input.MaxNodes)
	}
	return nil
}

func (w *workbook) decode(name string, into any) error {
	d, err := w.open(name)
	if err != nil || d.Decode(into) != nil {
		return errDamaged
	}
	return nil
}

// walk visits each element of a part, unless a visit has decoded the one that holds it.
func (w *workbook) walk(name string, visit func(*xml.Decoder, *xml.StartElement) error) error {
	d, err := w.open(name)
	if err != nil {
		return err
	}
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errDamaged // the parser's own message may quote a cell
		}
		if start, ok := token.(xml.StartElement); ok {
			if err := visit(d, &start); err != nil {
				return err
			}
		}
	}
}

// A link leads from one part to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type links []link

func (w *workbook) links(from string) (links, error) {
	var list struct {
		All links `xml:"Relationship"`
	}
	folder, name := path.Split(from)
	err := w.decode(folder+"_rels/"+name+".rels", &list)
	for i, l := range list.All {
		target, absolute := strings.CutPrefix(strings.ToLower(l.Target), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		list.All[i].Target = target
	}
	return list.All, err
}

func (all links) ofType(kind string) string {
	for _, l := range all {
		if path.Base(l.Type) == kind {
			return l.Target
		}
	}
	return ""
}

func (all links) withID(id string) string {
	for _, l := range all {
		if l.ID == id {
			return l.Target
		}
	}
	return ""
}

func (w *workbook) count(cells int) error {
	w.cells += cells
	if w.cells > maxCells {
		return fmt.Errorf("the workbook has more than %d cells; split it", maxCells)
	}
	return nil
}
