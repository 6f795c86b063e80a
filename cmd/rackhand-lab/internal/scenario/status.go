package scenario

import (
	"encoding/json"
	"fmt"
	"slices"
)

// nodeStatus is the part of `rackhand status --json` that the checks read.
type nodeStatus struct{ Name, State, Reason, Membership string }

type status map[string]nodeStatus

func (s *stage) status() status {
	var document struct{ Nodes []nodeStatus }
	if err := json.Unmarshal([]byte(s.quietly("status", "--json").output.String()), &document); err != nil {
		s.fail("expected JSON from `rackhand status --json`: %w", err)
	}
	st := status{}
	for _, n := range document.Nodes {
		st[n.Name] = n
	}
	return st
}

// are reports whether all the nodes are in that state.
func (st status) are(state string, nodes ...string) bool {
	return !slices.ContainsFunc(nodes, func(node string) bool { return st[node].State != state })
}

// shows makes a condition on the status into something to await, and keeps the last status that it read.
func (s *stage) shows(last *status, holds func(status) bool) func() error {
	return func() error {
		*last = s.status()
		if !holds(*last) {
			return fmt.Errorf("the status is %+v", *last)
		}
		return nil
	}
}

// checkSettled checks that the nodes are ready, and that no work is left.
func (s *stage) checkSettled(nodes ...string) {
	st := s.status()
	s.check("every node that should be up is ready", st.are("ready", nodes...), st)
	plan := s.launch(false, []string{"--plan", "--detailed-exitcode"})
	<-plan.ended
	s.check("the next apply has nothing to do", plan.cmd.ProcessState.Success(), plan.output.String())
}
