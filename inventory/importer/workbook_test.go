package importer

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// These were written by openpyxl and XlsxWriter, with make.py.
const (
	workbooks = "testdata/workbooks/"
	delivery  = workbooks + "delivery.xlsx"
)

func openWorkbook(t testing.TB, path string) File {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return File{path, bytes.NewReader(data)}
}

func TestAVendorsWorkbook(t *testing.T) {
	result, err := Convert([]File{openWorkbook(t, delivery)}, false)
	require.NoError(t, err)
	assert.Equal(t, "w1 "+mac1+" 00:00:5e:00:53:11 "+ipmi+" root S1 a1 U12\n"+
		"w2 "+mac2+" ipmi://198.51.100.2:623 root S2 a1 U14\n"+
		"w3 00:00:5e:00:53:03 ipmi://198.51.100.3:623 root S3 b1 U1", summary(t, result))
	notes := result.Notes.Error()
	assert.NotContains(t, result.YAML+notes, "sesame")
	for _, want := range []string{
		"the sheet Cover has no header", "the sheet Old is hidden", "the sheet Switches has other columns",
		"delivery.xlsx[Rack A]:7: line 7 is hidden", "the sheets Rack A, Rack B's were all read",
	} {
		assert.Contains(t, notes, want)
	}
	inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
	require.NoError(t, err)
	for _, n := range inv.Nodes {
		assert.Equal(t, "sesame-"+n.Name[1:], password(t, n))
	}
}

func TestChoosingSheets(t *testing.T) {
	choose := func(sheets ...string) (*Result, error) {
		return ConvertWith([]File{openWorkbook(t, delivery)}, Options{Sheets: sheets})
	}
	result, err := choose("old", "Switches")
	require.NoError(t, err)
	assert.Equal(t, "w1 00:00:5e:00:53:04 ipmi://198.51.100.4:623 root S1 z1 U1\ntor1", summary(t, result))
	assert.Contains(t, result.Notes.Error(), "tor1: address is a formula with no saved result")
	assert.Contains(t, result.YAML, "{env: BMC_PASSWORD}", "a secret would find another password, on a visible sheet")

	_, err = choose("Old", "Rack A")
	assert.ErrorContains(t, err, `duplicate name "w1", also at `+delivery+"[Rack A]:5")
	_, err = choose("Rack C")
	assert.ErrorContains(t, err, "use one of Cover, Rack A")
	_, err = choose("Cover")
	assert.ErrorContains(t, err, "[Cover]: no header row")
}

func TestEachKindOfCell(t *testing.T) {
	for _, name := range []string{"cells.xlsx", "cells-inline.xlsx"} {
		result, err := Convert([]File{openWorkbook(t, workbooks+name)}, false)
		require.NoError(t, err)
		inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
		require.NoError(t, err)
		serials := map[string]string{}
		for _, n := range inv.Nodes {
			serials[n.Name] = n.Hardware.Serial
		}
		assert.Equal(t, map[string]string{
			"text": "0123", "number": "123456789012345", "padded": "000045", "formula": "AB1", "rich": "CD3",
			"escape": "E_x0041_", "rounded": "", "exponent": "", "date": "", "unsaved": "", "error": "",
		}, serials)
		for _, want := range []string{
			"not carried over: column 7", ":4: number: hardware.serial is stored as a number",
			"rounded: hardware.serial has been rounded", "exponent, date: hardware.serial has been turned into",
			"unsaved: hardware.serial is a formula with no saved result", "error: hardware.serial is a formula's error",
		} {
			assert.Contains(t, result.Notes.Error(), want)
		}
	}
}

func TestAScanIsMatchedToAWorkbook(t *testing.T) {
	s, err := ReadSheet(openWorkbook(t, delivery))
	require.NoError(t, err)
	result, err := FromScan([]BMC{
		{IP: "198.51.100.1", Address: redfish, Serial: "S3"},
		{IP: "198.51.100.9", Address: "redfish://198.51.100.9:443", Serial: "S9"}, // in a hidden row
	}, s, "")
	require.NoError(t, err)
	inv, err := inventory.Parse("inventory.yaml", []byte(result.YAML))
	require.NoError(t, err)
	for name, want := range map[string]string{"w3": "sesame-3", "gone": "sesame-9"} {
		got, err := inv.Node(name).BMC.PreviousPassword.Resolve(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.Contains(t, result.Notes.Error(), "[Rack A]:8: no BMC was found for line 8")
}

// withPart is a good workbook with one of its parts replaced.
func withPart(t testing.TB, name string, content func(io.Writer)) string {
	good, err := zip.OpenReader(workbooks + "cells.xlsx")
	require.NoError(t, err)
	defer good.Close()
	var out strings.Builder
	w := zip.NewWriter(&out)
	for _, f := range good.File {
		if f.Name != name {
			require.NoError(t, w.Copy(f))
		}
	}
	part, err := w.Create(name)
	require.NoError(t, err)
	content(part)
	require.NoError(t, w.Close())
	return out.String()
}

func withSheet(t testing.TB, xml string) string {
	return withPart(t, "xl/worksheets/sheet1.xml", func(w io.Writer) { _, _ = io.WriteString(w, xml) })
}

func TestWorkbooksThatAreRefused(t *testing.T) {
	t.Parallel()
	good, err := os.ReadFile(delivery)
	require.NoError(t, err)
	rows := func(cell string, n int) string {
		return withSheet(t, "<sheetData>"+strings.Repeat("<row>"+cell+"</row>", n)+"</sheetData>")
	}
	for _, c := range []struct{ data, want string }{
		{string(good[:len(good)/2]), "damaged or cut short"},
		{string(good) + strings.Repeat(" ", 16<<20), "larger than 16 MiB"},
		{withPart(t, "_rels/.rels", func(io.Writer) {}), "not an .xlsx workbook"},
		{withPart(t, "big", func(w io.Writer) { _, _ = w.Write(make([]byte, 64<<20)) }), "unpacks to more than 64 MiB"},
		{rows("<c><v>1</v></c>", 100_100), "more than 100000 rows"},
		{rows(`<c r="XFD1"><v>1</v></c>`, 400), "more than 5000000 cells"},
		{rows(`<c r="XFE1"><v>1</v></c>`, 1), "damaged"},
		{rows(`<c t="s"><v>999</v></c>`, 1), "damaged"},
		{rows(`<c><v>sesame</v></c>`, 1), "damaged"},
		{rows(`<c><v>&sesame;</v></c>`, 1), "damaged"},
		{withSheet(t, strings.Repeat("<a>", 1000)), "damaged"},
		{rows("", 1), "no header row"},
	} {
		_, err := convert(false, "a.xlsx", c.data)
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "sesame")
		}
	}
}

func FuzzWorksheet(f *testing.F) {
	f.Add(`<sheetData><row r="1"><c r="A1" t="str"><v>name</v></c><c t="inlineStr"><is><t>ip</t></is></c></row>` +
		`<row hidden="0"><c s="1"><v>1</v></c><c t="s"><f/><v>4</v></c></row><row><c r="C3"><v>2</v></c></row>` +
		`</sheetData><mergeCell ref="A2:A3"/><mergeCell ref="B1:D1"/>`)
	f.Fuzz(func(t *testing.T, xml string) {
		data := withSheet(t, xml)
		_, _ = ReadSheet(File{"a.xlsx", strings.NewReader(data)})
		if result, err := convert(false, "a.xlsx", data); err != nil {
			require.False(t, obeyable(err.Error()), err)
			require.NotContains(t, err.Error(), "would not be a valid inventory")
		} else {
			require.False(t, obeyable(result.YAML+result.Notes.Error()))
		}
	})
}
