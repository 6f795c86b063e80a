// Package notify tells the inventory's notify command of finished runs, changes of state and alerts.
package notify

import (
	"cmp"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/redact"
)

// Type is what an event tells of.
type Type string

// The types of event.
const (
	Run          Type = "run"
	State        Type = "state"
	Alert        Type = "alert"
	AlertCleared Type = "alert_cleared"
)

// Event is what the command reads. The queue fills in Version, Inventory and Dropped.
type Event struct {
	Version   int       `json:"version"`
	Type      Type      `json:"type"`
	Time      time.Time `json:"time"`
	Inventory string    `json:"inventory"`
	// Text says it all in one line, so that a command needn't know the types.
	Text    string `json:"text"`
	Node    string `json:"node,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	Service string `json:"service,omitempty"`

	State    string `json:"state,omitempty"`
	Previous string `json:"previous,omitempty"`
	Reason   string `json:"reason,omitempty"`

	Alert        string `json:"alert,omitempty"`
	Acknowledged bool   `json:"acknowledged,omitempty"`

	Who     string         `json:"who,omitempty"`
	OK      *bool          `json:"ok,omitempty"`
	Summary *fleet.Summary `json:"summary,omitempty"`

	// Dropped is how many events just before this one were lost, because the command fell too far behind.
	Dropped int `json:"dropped,omitempty"`
}

// RunEnded is the event for a run of who's.
func RunEnded(who string, s *fleet.Summary) Event {
	text := s.Command + " by " + who + ": " + cmp.Or(strings.Join(view.Totals(s), ", "), "nothing done")
	if s.Halted != "" {
		text += "; " + s.Halted
	} else if len(s.Failed) > 0 {
		text += "; " + s.Failed[0].Node + ": " + s.Failed[0].Reason
	}
	return Event{Type: Run, Time: time.Now(), Text: text, Who: who, OK: new(s.OK()), Summary: s}
}

// sanitized returns a copy that has no secret, and shares nothing that the run's caller may change.
// Each text is redacted before it becomes JSON, whose escapes would hide a secret from the redactor.
func (e Event) sanitized(secrets redact.Redactor) Event {
	texts := []*string{&e.Text, &e.Reason, &e.Alert}
	if e.Summary != nil {
		s := new(*e.Summary)
		e.Summary, texts = s, append(texts, &s.Command, &s.Halted)
		for _, names := range []*[]string{&s.Done, &s.Interrupted, &s.Running} {
			*names = append([]string{}, *names...)
		}
		for _, setbacks := range []*[]fleet.Setback{&s.Failed, &s.Blocked, &s.Skipped} {
			*setbacks = append([]fleet.Setback{}, *setbacks...)
			for i := range *setbacks {
				texts = append(texts, &(*setbacks)[i].Reason, &(*setbacks)[i].Step)
			}
		}
		s.Next = append([]fleet.Advice{}, s.Next...)
		for i := range s.Next {
			texts = append(texts, &s.Next[i].Command)
		}
	}
	for _, text := range texts {
		*text = secrets.Sanitize(*text)
	}
	return e
}
