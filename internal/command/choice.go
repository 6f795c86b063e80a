package command

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Choice is the flags that choose nodes. Commands that only read have them too.
type Choice struct {
	labels []string
	all    bool
}

// Register adds the flags to a set.
func (c *Choice) Register(set *pflag.FlagSet) {
	set.StringArrayVarP(&c.labels, "label", "l", nil,
		"choose nodes by `KEY=VALUE`: a label, rack, cluster, group, state or outdated")
	set.BoolVar(&c.all, "all", false, "choose every node")
}

// Selector combines the flags with the names that were typed.
func (c *Choice) Selector(names []string) (inventory.Selector, error) {
	expanded, err := inventory.Expand(names...)
	switch {
	case c.all && len(names) > 0:
		err = errors.New("give node names or --all, not both")
	case err == nil && len(names) > 0 && len(expanded) == 0:
		err = errors.New("the list of nodes is empty") // an unset shell variable must not come to mean every node
	}
	return inventory.Selector{Names: names, Labels: c.labels, All: c.all}, err
}

// selectorWords is the selector as it is typed.
func selectorWords(sel inventory.Selector) []string {
	words := wordsIf(len(sel.Names) > 0, fleet.Fold(sel.Names))
	for _, label := range sel.Labels {
		words = append(words, "-l", label)
	}
	return append(words, wordsIf(sel.All, "--all")...)
}
