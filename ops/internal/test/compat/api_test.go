package compat

import (
	"bytes"
	"cmp"
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/rackhand/rackhand/"

var (
	record = flag.String("record", "", "write the baseline of the `release` with this name")
	source = flag.String("source", "", "with -record: the `folder` of that release's source, if it is not this one")
)

func TestGoAPIKeepsWhatWasReleased(t *testing.T) {
	root := goList(t, ".", "-m", "-f", "{{.Dir}}")[0]
	if *record != "" {
		packages := publicPackages(t, cmp.Or(*source, root))
		Write(t, filepath.Join("testdata", *record+".txt"), describeAPI(packages, nil))
	}
	baselines, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, baselines)
	packages := publicPackages(t, root)
	for _, path := range baselines {
		Check(t, path, describeAPI(packages, readBaseline(t, path)))
	}
}

func goList(t *testing.T, dir string, args ...string) []string {
	var stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GOOS=linux") // the lab has no other
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// publicPackages reads, from the compiler's output, the packages that another module can import.
func publicPackages(t *testing.T, dir string) []*types.Package {
	paths := goList(t, dir, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	paths = slices.DeleteFunc(paths, func(path string) bool {
		return slices.Contains(strings.Split(path, "/"), "internal")
	})
	compiled := map[string]string{}
	exports := append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)
	for _, line := range goList(t, dir, exports...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})
	var packages []*types.Package
	for _, path := range paths {
		p, err := from.Import(path)
		require.NoError(t, err)
		packages = append(packages, p)
	}
	return packages
}

func TestGoAPICheckTellsBreaksFromAdditions(t *testing.T) {
	describe := func(code string, released []string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p; "+code, 0)
		require.NoError(t, err)
		p, err := new(types.Config).Check(module+"p", files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return describeAPI([]*types.Package{p}, released)
	}
	const compatible, breaks = true, false
	for _, c := range []struct {
		old, now string
		want     bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", compatible},
		{"type T struct{ A int }", "type T struct{ B string; A int }", compatible},
		{"type T struct{ A []int }", "type T struct{ A []int; B func() }", compatible},
		{"type T int; func F(T) {}", "type A int; type T = A; func F(A) {}", compatible},
		{"type T int; func (T) M() {}; const C T = 1", "type t int; func (t) M() {}; type T = t; const C t = 1", compatible},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", compatible},
		{"type I interface{ M(); m() }", "type I interface{ M(); N(); m() }", compatible},
		{"func F(any) {}", "func F(interface{}) {}", compatible},
		{"func F() {}", "", breaks},
		{"func F(int) {}", "func F(int, ...int) {}", breaks},
		{"func F([]int) {}", "func F(...int) {}", breaks},
		{"var V int", "var V int64", breaks},
		{"const C = 1", "const C = 2", breaks},
		{"const C = 1", "const C int = 1", breaks},
		{"type T int", "type T string", breaks},
		{"type T int", "type T = int", breaks},
		{"type T int; type U int", "type T int; type U = T", breaks},
		{"type T struct{ A int }", "type T struct{}", breaks},
		{"type T struct{ A int }", "type T struct{ A uint }", breaks},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", breaks},
		{"type T struct{ A int }", "type T struct{ E }; type E struct{ A int }", breaks},
		{"type T struct{ e }; type e struct{ A int }", "type T struct{ e }; type e struct{}", breaks},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", breaks},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", breaks},
		{"type I interface{ M() }", "type I interface{ M(); N() }", breaks},
		{"type I interface{ M() }", "type I interface{ M(); m() }", breaks},
		{"type t struct{ A int }; var V t", "type t struct{}; var V t", breaks},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", breaks},
	} {
		released := describe(c.old, nil)
		gone := lost(released, describe(c.now, released))
		assert.Equal(t, c.want, len(gone) == 0, "from %q to %q lost %q", c.old, c.now, gone)
	}
}
