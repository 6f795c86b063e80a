package command

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestTablesHaveEveryVerb(t *testing.T) {
	var verbs []plan.Verb
	for _, c := range All {
		verbs = append(verbs, c.Verb)
		assert.NotZero(t, c.Group, c.Name())
		assert.NotEmpty(t, c.Hint, c.Name())
	}
	slices.Sort(verbs)
	assert.Equal(t, plan.Verbs(), slices.Compact(verbs))
}

func TestARequestSurvivesBeingPastedIntoAShell(t *testing.T) {
	for _, c := range All {
		want := plan.Request{
			Verb: c.Verb, Argument: c.Argument, SkipFailed: true, Force: []plan.Guard{plan.GuardPools, plan.GuardDrain},
			Select: inventory.Selector{Names: []string{"w[1-2]"}, Labels: []string{"rack=a 1"}},
		}
		if c.Holds {
			want.Reason = `it's "$HOME"; *`
		}
		if c.Paced {
			want.Stagger = 1500 * time.Millisecond
		}
		if c.Verb.Rolls() {
			want.Resume, want.MaxUnavailable, want.MaxFailures = true, 3, 2
			want.Percent, want.Canary, want.Pause = true, new(2), new(time.Minute)
		}
		want.SkipSteps = c.Verb == plan.Teardown
		want.Operand = map[Operand]string{Task: "patch", Text: `-it's "$HOME"; *`}[c.Operand]
		if c.Operand == Cluster {
			want.Operand, want.To, want.Select, want.SkipFailed = "main", "my backups", inventory.Selector{}, false
		}
		if c.Verb == plan.Recover {
			want.From = "it's.db"
		}
		out, err := exec.Command("sh", "-c", `rackhand() { printf '%s\n' "$@"; }; `+Line(want)).Output()
		require.NoError(t, err)
		words := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")

		path, _ := c.Typed()
		require.Equal(t, path, words[:len(path)])
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags := c.Register(set)
		require.NoError(t, set.Parse(words[len(path):]))
		got, err := flags.Request(set.Args())
		require.NoError(t, err)
		got.Select.Names = append([]string(nil), got.Select.Names...)
		assert.Equal(t, want, got)
	}
}
