package inventory

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
	indented = regexp.MustCompile(`(?m)^\n((?: {4}.*\n)+)`)
	topKey   = regexp.MustCompile(`(?m)^([\w-]+):(?: |$)`)
)

// A sample is an inventory, padded so that a problem's line is that of the file it was found in.
type sample struct{ path, text string }

// inventoriesInTheDocs finds every yaml block, and every indented block that starts with a key of the inventory.
// A fragment of top-level keys is completed with an empty list of nodes, and one of a node's keys becomes the defaults.
// A block that is another program's YAML must follow the comment <!-- not an inventory -->.
func inventoriesInTheDocs(t *testing.T) (found []sample) {
	for _, path := range slices.Concat(glob(t, "../docs/*.md"), glob(t, "../README.md")) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		page := string(data)
		add := func(at []int, always bool) {
			text := page[at[2]:at[3]]
			margin := text[:len(text)-len(strings.TrimLeft(text, " "))]
			text = strings.ReplaceAll(text[len(margin):], "\n"+margin, "\n")
			first := topKey.FindStringSubmatch(text)
			switch {
			case strings.HasSuffix(strings.TrimSpace(page[:at[0]]), "<!-- not an inventory -->"):
				return
			case !always && (first == nil || !strings.HasPrefix(text, first[0]) ||
				fileKeys.index(first[1]) < 0 && nodeKeys.index(first[1]) < 0):
				return
			case first != nil && fileKeys.index(first[1]) < 0:
				text = "defaults:\n  " + strings.ReplaceAll(text, "\n", "\n  ")
			}
			if !strings.Contains("\n"+text, "\nnodes:") {
				text += "\nnodes: []\n"
			}
			found = append(found, sample{path, strings.Repeat("\n", strings.Count(page[:at[2]], "\n")) + text})
		}
		blocks := fenced.FindAllStringSubmatchIndex(page, -1)
		for _, at := range blocks {
			add(at, true)
		}
		for _, at := range indented.FindAllStringSubmatchIndex(page, -1) {
			if !slices.ContainsFunc(blocks, func(b []int) bool { return b[0] < at[2] && at[2] < b[1] }) {
				add(at, false)
			}
		}
	}
	require.NotEmpty(t, found)
	return found
}

func (s sample) String() string {
	return fmt.Sprintf("%s:%d", s.path, 1+len(s.text)-len(strings.TrimLeft(s.text, "\n")))
}

func TestInventoriesInTheDocsLoad(t *testing.T) {
	for _, s := range inventoriesInTheDocs(t) {
		t.Log(s)
		_, err := Parse(s.path, []byte(s.text))
		assert.NoError(t, err, "if %s is another program's YAML, put <!-- not an inventory --> above it", s)
	}
}
