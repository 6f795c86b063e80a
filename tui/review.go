package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// promptRows is the height of the prompt that stays in sight below a plan.
const promptRows = 3

// review takes a request from planning to its confirmation. Its targets are fixed when it opens.
type review struct {
	scroll
	promptDelay
	req    plan.Request
	marks  bool // its targets are the marked nodes
	hidden []string
	filter string // that chose its targets, if one did
	// wantsRun says that the operator wants the plan run, and not only shown.
	wantsRun bool
	// maybeSlip says that one stray key, or a letter of a paste, may have begun it, so that even a safe plan asks.
	maybeSlip bool
	abandon   func()
	draft     *draft // nil while planning
	phrase    string
	field     textinput.Model

	// A large plan is laid out once for each width, not for each frame.
	lines   []string
	verdict string
	width   int
}

type draft struct {
	Plan *plan.Plan
	Err  error
}

// request plans a verb for the chosen nodes, unless it names its own.
// Apply takes the cursor's node only from its details.
func (m *model) request(req plan.Request, meant bool) {
	r := m.newReview(req, meant)
	switch names, picked := m.chosen(); {
	case !req.Select.Empty(), req.Resume:
	case req.Verb == plan.Apply && takesFilter(m):
		r.req.Select.Names, r.filter = m.nodes.matching(), m.nodes.filter
		if len(r.req.Select.Names) == 0 {
			m.message = nothingMatches(m)
			return
		}
	case req.Verb == plan.Apply && !picked:
	case m.unknownMember() != "":
		r.req.Select.Names = []string{m.unknownMember()}
	default:
		r.req.Select.Names, r.marks = names, m.takesMarks()
		if r.marks {
			r.hidden = m.nodes.hidden
		}
	}
	r.begin(m)
}

func (m *model) newReview(req plan.Request, meant bool) *review {
	deliberate := m.key.name() == "enter" || m.key.name() == "R" && !m.key.burst
	return &review{req: req, wantsRun: meant, maybeSlip: !deliberate, field: newField(m, "")}
}

func (r *review) begin(m *model) {
	m.push(r)
	r.plan(m)
}

func (r *review) plan(m *model) {
	req := r.req
	r.draft, r.width, r.top = nil, 0, 0
	r.abandon = ask(m, func(ctx context.Context, e work.Engine) (*plan.Plan, error) { return e.Plan(ctx, req) },
		func(p *plan.Plan, err error) { r.planned(m, draft{p, err}) })
}

func (r *review) leave(*model) { r.abandon() }

func (r *review) planned(m *model, draft draft) {
	r.draft, r.width = &draft, 0
	if !r.runnable() {
		r.wantsRun = r.wantsRun && draft.Err == nil && len(draft.Plan.Refusals) > 0
	} else {
		r.phrase = draft.Plan.Phrase()
		needsReview := draft.Plan.Asks() || r.req.SkipFailed || draft.Plan.NeedsAgent || r.maybeSlip
		if r.wantsRun && !needsReview && m.top() == r {
			r.start(m, ops.Consent{})
			return
		}
	}
	if r.wantsRun {
		r.hold(m, settleTime)
	}
}

func (r *review) runnable() bool {
	return r.draft != nil && r.draft.Err == nil && len(r.draft.Plan.Steps) > 0 && len(r.draft.Plan.Refusals) == 0
}

func (r *review) mode() mode {
	switch {
	case r.draft == nil, r.wantsRun && !r.open:
		return inPlanning
	case !r.wantsRun || !r.runnable():
		return inReview
	case r.phrase != "":
		return inPhrase
	}
	return inQuestion
}

func cannotGoOn(m *model) string {
	if why := m.cannotChange(); why != "" {
		return why
	}
	return textIf(!m.top().(*review).runnable(), "This plan can't be run.")
}

func (r *review) ask(m *model) {
	r.wantsRun = true
	r.hold(m, settleTime)
}

func nothingToSkip(m *model) string {
	d := m.top().(*review).draft
	return textIf(d.Err != nil || len(d.Plan.Refusals) == 0 || len(d.Plan.Steps) == 0,
		"There is nothing to skip, or nothing would be left.")
}

func (r *review) skipRefused(m *model) {
	r.req.SkipFailed = true
	r.plan(m)
}

func (r *review) typed(m *model, k key) {
	switch r.mode() {
	case inPlanning:
		r.typedAhead(m)
	case inPhrase:
		r.field, _ = r.field.Update(k.KeyMsg)
	}
}

func (r *review) yes(m *model) {
	switch typed := strings.TrimSpace(r.field.Value()); {
	case r.phrase == "":
		r.start(m, ops.Consent{Yes: true})
	case typed == r.phrase:
		r.start(m, ops.Consent{Typed: typed})
	default:
		m.message = fmt.Sprintf("Not confirmed: type %q, or press esc to go back.", r.phrase)
	}
}

func (r *review) start(m *model, consent ops.Consent) {
	m.runner.Apply(r.title(), r.draft.Plan, consent)
	m.pop()
	// Marks that outlived their action would be taken by the next one, by surprise.
	if r.marks {
		clear(m.nodes.marks)
		m.nodes.refresh(m)
	}
}

// targets are the nodes that were named or, for a selector, those that the plan has found.
func (r *review) targets() []string {
	sel := r.req.Select
	if (sel.All || len(sel.Labels)+len(sel.Except) > 0 || r.req.Resume) && r.draft != nil && r.draft.Err == nil {
		return r.draft.Plan.Nodes()
	}
	return r.req.Select.Names
}

func (r *review) title() string {
	return strings.TrimSpace(requestName(r.req) + " " + fleet.Fold(r.targets()))
}

func (r *review) draw(m *model, height int) []string {
	if r.width != m.page.Width {
		r.layOut(m)
	}
	title := "Plan: " + requestName(r.req)
	return append(r.frame(m, title, r.lines, height-promptRows), m.page.Rule("", "", r.width),
		" "+r.verdict, " "+r.prompt(m))
}

func (r *review) layOut(m *model) {
	p := m.page
	r.width, r.lines = p.Width, nil
	var inFull []string
	if names := r.targets(); len(names) > 0 || r.req.Select.Empty() && !r.req.Resume {
		r.lines, inFull = page.Targets(p, names, r.hidden)
	}
	if r.filter != "" {
		r.lines = append(r.lines, p.Field("Filter", fmt.Sprintf("/%s shows these, %d of %d. Clear it to take them all.",
			r.filter, len(r.req.Select.Names), len(m.inv.Nodes)))...)
	}
	switch {
	case r.draft == nil:
		r.lines, r.verdict = append(r.lines, inFull...), p.Accent.Render("◐")+" Checking the nodes and planning…"
		return
	case r.draft.Err != nil:
		r.lines, r.verdict = slices.Concat(r.lines, []string{""}, p.Error(r.draft.Err), inFull),
			p.Bad.Render("✗ No plan could be made.")
		return
	}
	pl := r.draft.Plan
	r.lines = append(r.lines, page.Plan(p, pl, inFull)...)
	size := view.Count(len(pl.Steps), "step") + " on " + view.Count(len(pl.Nodes()), "node")
	switch risk := pl.Risk(); {
	case len(pl.Refusals) > 0:
		var refused []string
		for _, refusal := range pl.Refusals {
			refused = append(refused, refusal.Node)
		}
		r.verdict = p.Bad.Render("✗ Refused: " + fleet.Clean(fleet.Fold(slices.Compact(refused))) +
			". Nothing was changed.")
	case len(pl.Steps) == 0:
		r.verdict = "Nothing to do."
	case risk == plan.Destructive:
		r.verdict = size + ". " + p.Risk(risk).Render("Destructive for "+fleet.Clean(fleet.Fold(pl.Destroys()))+".")
	case risk == plan.Disruptive:
		r.verdict = size + ". " + p.Risk(risk).Render("Disruptive: it interrupts service.")
	default:
		r.verdict = size + ". Safe: it takes nothing away."
	}
}

func (r *review) prompt(m *model) string {
	p := m.page
	switch mode := r.mode(); {
	case mode == inQuestion:
		return p.Bold.Render("Go ahead? [y/N]")
	case mode == inPhrase:
		lead := "Type " + p.Bold.Render(fleet.Clean(r.phrase)) + " to confirm: "
		r.field.Width = max(p.Width-style.Width(lead)-3, 1)
		return lead + r.field.View()
	case mode != inReview:
		return ""
	case nothingToSkip(m) == "":
		return "Press " + hint(m.page, "s", "to go on without the refused nodes.")
	case cannotGoOn(m) == "":
		return "Nothing has been changed. Press " + hint(m.page, "a", "to apply this plan.")
	}
	return ""
}
