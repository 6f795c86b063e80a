package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// columnsVariable names the columns that a console starts with.
const columnsVariable = "RACKHAND_COLUMNS"

// A columnChoice is the table's columns, laid out again only when something that they depend on has changed.
type columnChoice struct {
	chosen []string // nil for those that suit the window
	laid   page.Columns
	of     columnBasis
}

type columnBasis struct {
	inv   *inventory.Inventory
	seen  overview.Widths
	width int
}

func (c *columnChoice) layOut(m *model) page.Columns {
	basis := columnBasis{inv: m.inv, width: m.page.Width}
	if m.state.Overview != nil {
		basis.seen = m.state.Overview.Widths
	}
	if basis != c.of {
		c.laid, c.of = page.Layout(m.inv, basis.seen, c.chosen, basis.width), basis
	}
	return c.laid
}

func (c *columnChoice) choose(m *model, chosen []string) {
	*c = columnChoice{chosen: chosen}
	if left := slices.DeleteFunc(slices.Clone(chosen), c.layOut(m).Has); len(left) > 0 {
		m.message = "The window has no room for: " + strings.Join(left, ", ")
	}
}

// parseColumns gives nil for "auto", or for no text.
func parseColumns(text string) (chosen []string, _ error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(text, ",", " ")))
	switch strings.Join(words, " ") {
	case "auto":
		return nil, nil
	case "none":
		return []string{}, nil
	}
	for _, word := range words {
		if !slices.Contains(page.ColumnNames, word) {
			return nil, fmt.Errorf("there is no column %q", word)
		}
		if !slices.Contains(chosen, word) {
			chosen = append(chosen, word)
		}
	}
	return chosen, nil
}

func columnsAction() action {
	return action{
		name: "columns", modes: browsing, help: "choose the table's columns",
		follows: "Name any of: " + strings.Join(page.ColumnNames, " ") + ". Or auto, or none.",
		words:   func(*model) []string { return slices.Concat(page.ColumnNames, keys("auto none")) },
		do: func(m *model) {
			m.openPalette("columns " + strings.Join(m.nodes.columns.layOut(m).Chosen(), " ") + " ")
		},
		parse: func(m *model, text string) (func(), error) {
			chosen, err := parseColumns(text)
			return func() {
				m.show(m.nodes)
				m.nodes.columns.choose(m, chosen)
			}, err
		},
	}
}
