package tui

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops"
)

// parseCopy reads the two words of copy, as on the command line. A bare :PATH means the chosen nodes.
func parseCopy(m *model, text string) (do func(), _ error) {
	if m.readOnly {
		return nil, errors.New("rackhand is read-only")
	}
	words, err := splitWords(text)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return nil, errors.New("it takes no flags here; mark the nodes, or name them before the colon")
	}
	args, err := command.ParseCopy(words)
	if err != nil {
		return nil, err
	}
	// There is no shell here to do this.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(args.Local+"/", "~/") {
		args.Local = filepath.Join(home, args.Local[1:])
	}
	x := &execution{transfer: &ops.Transfer{Local: args.Local, Remote: args.Remote, Fetch: args.Fetch}}
	asks, err := x.choose(m, args.Nodes)
	if err != nil {
		return nil, err
	}
	return func() { x.begin(m, asks) }, nil
}
