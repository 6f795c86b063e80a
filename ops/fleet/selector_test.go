package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValueSaysFalseOnlyOfWhatWasSeen(t *testing.T) {
	snap := &Snapshot{Pools: []*Pool{{Name: "silent"}}}
	failed := &Problem{Reason: "no answer"}
	for name, c := range map[string]struct {
		node      Node
		key, want string
	}{
		"no reading":           {Node{}, "alert", ""},
		"a failed reading":     {Node{Hardware: &Hardware{Problem: failed}}, "alert", ""},
		"a clean reading":      {Node{Hardware: &Hardware{}}, "alert", "false"},
		"part of a reading":    {Node{Hardware: &Hardware{Problem: failed, Alerts: []string{"fan"}}}, "alert", "true"},
		"as wanted":            {Node{}, "drift", "false"},
		"configure":            {Node{Drift: []Drift{{Kind: DriftConfigure}}}, "drift", "true"},
		"missing":              {Node{Membership: MemberMissing}, "drift", "true"},
		"in a pool not wanted": {Node{Pools: []string{"web"}}, "drift", "true"},
		"a silent cluster":     {Node{Membership: MemberUnknown}, "drift", ""},
		"a silent pool":        {Node{Want: Want{Pools: []string{"silent"}}}, "drift", ""},
		"held by a run":        {Node{Holder: &Holder{}}, "drift", ""},
	} {
		assert.Equal(t, c.want, snap.Value(&c.node, c.key), name)
	}
}
