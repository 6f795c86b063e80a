// Package declared lists constants for the tests that check that a table has a row for each. Nothing else imports it.
package declared

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Constants returns the value of every constant of type T that T's package declares.
// root is the path from the test's folder to the module's.
func Constants[T ~string](t testing.TB, root string) []T {
	of := reflect.TypeFor[T]()
	dir := strings.TrimPrefix(of.PkgPath(), "github.com/rackhand/rackhand/")
	paths, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
	require.NoError(t, err)
	var values []T
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue || len(spec.Values) != 1 {
				continue
			}
			name, _ := spec.Type.(*ast.Ident)
			literal, _ := spec.Values[0].(*ast.BasicLit)
			if name != nil && name.Name == of.Name() && literal != nil {
				value, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				values = append(values, T(value))
			}
		}
	}
	require.NotEmpty(t, values, "no constant of type %s", of)
	return values
}
