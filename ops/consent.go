package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Consent is an operator's answer to a plan.
type Consent struct {
	// Yes confirms a plan that has no destructive step.
	Yes bool
	// Nodes confirms any plan, if it names exactly the nodes that have destructive steps.
	Nodes []string
	// Typed confirms a destructive plan, if it is the plan's phrase.
	Typed string
}

// Covers returns a *RefusedError unless the consent is enough for the plan.
func (c Consent) Covers(p *plan.Plan) error {
	destroys := p.Destroys()
	refuse := func(format string, args ...any) error {
		return &RefusedError{Reason: "not confirmed: " + fmt.Sprintf(format, args...)}
	}
	switch {
	case len(destroys) == 0 && (!p.Asks() || c.Yes || len(c.Nodes) > 0):
		return nil
	case len(destroys) == 0:
		return refuse("the plan needs --yes")
	case c.Typed == p.Phrase():
		return nil
	case c.Typed != "":
		return refuse("that is not %q", p.Phrase())
	case len(c.Nodes) == 0:
		need := fmt.Sprintf("the plan is destructive, so it needs --confirm '%s'; --yes alone is never enough",
			fleet.Fold(destroys))
		return refuse("%s", strings.Join(append(slices.Clone(p.Warnings), need), "; "))
	case !slices.Equal(slices.Compact(slices.Sorted(slices.Values(c.Nodes))), slices.Sorted(slices.Values(destroys))):
		return refuse("--confirm names %s, but the nodes with destructive steps are %s",
			fleet.Fold(c.Nodes), fleet.Fold(destroys))
	}
	return nil
}
