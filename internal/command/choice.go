package command

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Choice is the flags that choose nodes. Commands that only read have them too.
type Choice struct {
	labels []string
	except []string
	all    bool
}

// Register adds the flags to a set.
func (c *Choice) Register(set *pflag.FlagSet) {
	set.VarP((*Repeated)(&c.labels), "label", "l",
		"choose nodes by `KEY=VALUE`, KEY=A,B or KEY!=VALUE: "+
			"a label, rack, cluster, group, pool, state, outdated, power, member, drift or alert")
	set.Var((*Repeated)(&c.except), "except", "leave these `NODES` out")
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
	return inventory.Selector{Names: names, Labels: c.labels, All: c.all, Except: c.except}, cmp.Or(err, c.checkExcept())
}

func (c *Choice) checkExcept() error {
	for _, arg := range c.except {
		names, err := inventory.Expand(arg)
		if err != nil {
			return fmt.Errorf("--except: %w", err)
		}
		if len(names) == 0 {
			return errors.New("--except names no node") // an unset shell variable must not come to spare nothing
		}
	}
	return nil
}

// selectorWords is the selector as it is typed.
func selectorWords(sel inventory.Selector) []string {
	words := wordsIf(len(sel.Names) > 0, fleet.Fold(sel.Names))
	for _, label := range sel.Labels {
		words = append(words, "-l", label)
	}
	words = append(words, wordsIf(sel.All, "--all")...)
	for _, names := range sel.Except {
		words = append(words, "--except", names)
	}
	return words
}
