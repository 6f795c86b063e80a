package fleet

import "time"

// EventType is what an event tells of.
type EventType string

// The types of event.
const (
	RunStarted  EventType = "run_started"
	StepStarted EventType = "step_started"
	Output      EventType = "output"   // a line from a command
	Progress    EventType = "progress" // what a step is doing or waiting for
	StepDone    EventType = "step_done"
	StepFailed  EventType = "step_failed"
	StepBlocked EventType = "step_blocked" // it won't run, because a step that it needs did not succeed
	Discovered  EventType = "discovered"
	Notice      EventType = "notice"
	RunEnded    EventType = "summary"
)

// Event is one thing that happened in a run. Its text is clean and holds no secret.
type Event struct {
	Type   EventType `json:"type"`
	Time   time.Time `json:"time"`
	Node   string    `json:"node,omitempty"`
	Step   string    `json:"step,omitempty"` // its ID in the plan
	Action string    `json:"action,omitempty"`
	Text   string    `json:"text,omitempty"`
	// Seconds is how long a step took, once it has ended.
	Seconds float64    `json:"seconds,omitempty"`
	Summary *Summary   `json:"summary,omitempty"` // with RunEnded
	Found   *Discovery `json:"found,omitempty"`   // with Discovered
}

// Setback is why a node did not get through its steps.
type Setback struct {
	Node string `json:"node"`
	Step string `json:"step,omitempty"`
	Problem
}

// Summary is how a run ended.
type Summary struct {
	Run     string  `json:"run"`
	Command string  `json:"command"`
	Seconds float64 `json:"seconds"`

	Done    []string  `json:"done"`
	Failed  []Setback `json:"failed"`
	Blocked []Setback `json:"blocked"` // by another node's failure
	// Skipped were refused and left out, or are in error since an earlier run.
	Skipped     []Setback `json:"skipped"`
	Interrupted []string  `json:"interrupted"`
	// Running are the nodes that a run with failures worked on or for, and left up.
	Running []string `json:"running"`
	// Halted is why the whole run stopped, if the store failed.
	Halted string `json:"halted,omitempty"`
	// CancelledBy is who stopped the run from another process, if anyone did.
	CancelledBy string `json:"cancelled_by,omitempty"`
	// Next are the commands that go on from here, each with what it does.
	Next []Advice `json:"next"`
	// Left is what Next was worked out from.
	Left Unfinished `json:"-"`
}

// Unfinished sorts the nodes that a run left undone by how to go on with them.
type Unfinished struct {
	Stopped     []string // at a step, from which a retry goes on
	NotBegun    []string // with nothing on record, so the command must be given again
	Interrupted []string
	Rolling     []string // in waves that can be resumed
	Unmanaged   []string
}

// Advice is a command to consider.
type Advice struct {
	To      string `json:"to"` // such as "retry"
	Command string `json:"command"`
}

// OK reports whether everything that was asked for has been done.
func (s *Summary) OK() bool {
	return len(s.Failed)+len(s.Blocked)+len(s.Skipped)+len(s.Interrupted) == 0 && s.Halted == ""
}
