package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
)

// Saved is a plan in a file: what was asked, and the steps that were shown. It is not run as it is.
// The request is planned again, and must need nothing that the file doesn't have.
type Saved struct {
	Request  Request
	Approval Approval
	// Store and StoreID say which store it was made against. LastRun is the latest run that had worked on its nodes.
	Store, StoreID, LastRun string
}

// savedJSON is what --plan --json prints, and one key more.
type savedJSON struct {
	*Plan
	Saved *savedPart `json:"saved"`
}

type savedPart struct {
	StoreID  string      `json:"store_id"`
	LastRun  string      `json:"last_run"`
	Request  requestJSON `json:"request"`
	Bindings []boundJSON `json:"bindings"` // one for each step
}

type requestJSON struct {
	Verb           Verb           `json:"verb"`
	Names          []string       `json:"names,omitempty"`
	Labels         []string       `json:"labels,omitempty"`
	All            bool           `json:"all,omitempty"`
	Argument       string         `json:"argument,omitempty"`
	Reason         string         `json:"reason,omitempty"`
	Force          []Guard        `json:"force,omitempty"`
	SkipFailed     bool           `json:"skip_failed,omitempty"`
	Stagger        time.Duration  `json:"stagger_ns,omitempty"`
	MaxUnavailable int            `json:"max_unavailable,omitempty"`
	MaxFailures    int            `json:"max_failures,omitempty"`
	Resume         bool           `json:"resume,omitempty"`
	Except         []string       `json:"except,omitempty"`
	Operand        string         `json:"operand,omitempty"`
	SkipSteps      bool           `json:"skip_steps,omitempty"`
	Percent        bool           `json:"percent,omitempty"`
	Canary         *int           `json:"canary,omitempty"`
	Pause          *time.Duration `json:"pause_ns,omitempty"`
	Via            string         `json:"via,omitempty"`
	From           string         `json:"from,omitempty"`
	To             string         `json:"to,omitempty"`
}

type boundJSON struct {
	Subject  string `json:"subject,omitempty"`
	MemberID string `json:"member_id,omitempty"`
	Disk     string `json:"disk,omitempty"`
	Mirror   string `json:"mirror,omitempty"`
	Content  string `json:"content,omitempty"`
}

// Save gives the plan's file.
func (p *Plan) Save(storeID, lastRun string) ([]byte, error) {
	r := p.Request
	file := savedJSON{Plan: p,
		Saved: &savedPart{StoreID: storeID, LastRun: lastRun, Bindings: []boundJSON{}, Request: requestJSON{
			r.Verb, r.Select.Names, r.Select.Labels, r.Select.All, r.Argument, r.Reason, r.Force,
			r.SkipFailed, r.Stagger, r.MaxUnavailable, r.MaxFailures, r.Resume,
			r.Select.Except, r.Operand, r.SkipSteps, r.Percent, r.Canary, r.Pause, r.Via, r.From, r.To,
		}}}
	for _, s := range p.Steps {
		file.Saved.Bindings = append(file.Saved.Bindings,
			boundJSON{s.Binding.Subject, s.Binding.MemberID, s.Binding.Disk, s.Binding.Mirror, s.Binding.Content})
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}

// Load reads a file that Save gave.
func Load(data []byte) (Saved, error) {
	file := savedJSON{Plan: &Plan{}}
	switch err := json.Unmarshal(data, &file); {
	case file.Version > 1:
		return Saved{}, errors.New("a newer rackhand saved it; upgrade, or plan again")
	case err != nil:
		return Saved{}, fmt.Errorf("not a saved plan: %w", err)
	case file.Saved == nil:
		return Saved{}, errors.New("not a saved plan; write one with --plan --out FILE")
	case len(file.Saved.Bindings) != len(file.Steps) || !slices.Contains(Verbs(), file.Saved.Request.Verb):
		return Saved{}, errors.New("it has been edited or damaged; plan again")
	}
	for i, b := range file.Saved.Bindings {
		file.Steps[i].Binding = Binding{
			Subject: b.Subject, MemberID: b.MemberID, Disk: b.Disk, Mirror: b.Mirror, Content: b.Content,
		}
	}
	r := file.Saved.Request
	return Saved{
		Approval: file.Approval(), Store: file.Store, StoreID: file.Saved.StoreID, LastRun: file.Saved.LastRun,
		Request: Request{
			Verb: r.Verb, Select: inventory.Selector{Names: r.Names, Labels: r.Labels, All: r.All, Except: r.Except},
			Argument: r.Argument, Reason: r.Reason, Force: r.Force,
			SkipFailed: r.SkipFailed, Stagger: r.Stagger, MaxUnavailable: r.MaxUnavailable,
			MaxFailures: max(r.MaxFailures, 0), Resume: r.Resume,
			Operand: r.Operand, SkipSteps: r.SkipSteps, Percent: r.Percent, Canary: r.Canary, Pause: r.Pause, Via: r.Via,
			From: r.From, To: r.To,
		},
	}, nil
}
