package tui

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// A screen fills the space between the header and the status line. Screens stack, and the top one has the keys.
type screen interface {
	// mode selects the actions that apply.
	mode() mode
	draw(m *model, height int) []string
	// move goes down by that many lines, or up, as far as it can.
	move(m *model, by int)
}

type (
	// news says that the crew's state has changed.
	news struct{}
	// later is something to do in Update, once a command has finished waiting.
	later func()
)

type model struct {
	inv      *inventory.Inventory
	readOnly bool
	crew     *work.Crew
	lines    lines
	page     page.Page
	height   int

	state  work.State
	counts map[fleet.State]int
	// working says that some process, not always this one, is at work on a node.
	working, ticking bool

	nodes   *nodeList
	log     logPane
	screens []screen
	// remark stands in the status line until the next key.
	remark string
	// leftAt is when the operator chose to leave while work ran.
	leftAt time.Time
	// closing says that keys no longer count.
	closing bool
	cmds    []tea.Cmd
}

func newModel(engine backend, crew *work.Crew, theme *look.Theme) *model {
	m := &model{inv: engine.Inventory(), readOnly: engine.ReadOnly(), crew: crew, page: page.Page{Theme: theme}}
	m.nodes = &nodeList{marks: map[string]bool{}}
	m.screens = []screen{m.nodes}
	return m
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.page.Now = time.Now()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.page.Width, m.height = msg.Width, msg.Height
		m.nodes.columns = page.Layout(m.inv, msg.Width)
	case tea.KeyMsg:
		for _, k := range split(msg) {
			m.press(k)
		}
	case later:
		msg()
	}
	m.catchUp()
	cmd := tea.Batch(m.cmds...)
	m.cmds = nil
	return m, cmd
}

// catchUp takes in the crew's state, and starts whatever follows from it.
func (m *model) catchUp() {
	old := m.state
	m.state = m.crew.State()
	if snap := m.state.Snapshot; snap != old.Snapshot {
		m.counts, m.working = map[fleet.State]int{}, false
		for _, n := range snap.Nodes {
			m.counts[page.Shown(n)]++
			m.working = m.working || n.Working()
		}
		m.nodes.refresh(m)
	}
	if e := m.state.Notice; e != old.Notice && e.Node == "" { // a node's own news shows in its row
		m.remark = e.Text
	}
	m.log.aim(m)
	active := len(m.state.Active()) > 0
	if m.top().mode() == inLeaving && !active {
		m.close()
	}
	// Only clocks need a tick, so an idle console does nothing at all.
	if (active || m.working || len(m.state.Others) > 0) && !m.ticking {
		m.ticking = true
		m.after(time.Second, func() { m.ticking = false })
	}
}

func (m *model) after(d time.Duration, do func()) {
	m.cmds = append(m.cmds, tea.Tick(d, func(time.Time) tea.Msg { return later(do) }))
}

func (m *model) close() {
	m.closing, m.cmds = true, append(m.cmds, tea.Quit)
}

func (m *model) top() screen { return m.screens[len(m.screens)-1] }

func (m *model) push(s screen) { m.screens = append(m.screens, s) }

func (m *model) pop() {
	switch s := m.top().(type) {
	case *review:
		s.abandon()
	case *dialling:
		s.hangUp()
	case *leaving:
		m.leftAt = time.Time{}
	}
	if len(m.screens) > 1 {
		m.screens = m.screens[:len(m.screens)-1]
	}
}

// showing reports whether a screen of that mode is open, on top or not.
func (m *model) showing(mode mode) bool {
	return slices.ContainsFunc(m.screens, func(s screen) bool { return s.mode()&mode != 0 })
}

// chosen is what an action takes: the node whose details are open, the marked ones, or the cursor's.
func (m *model) chosen() (names []string, picked bool) {
	if len(m.nodes.marked) > 0 && !m.showing(inDetails) {
		return m.nodes.marked, true
	}
	if m.nodes.cursor == "" {
		return nil, false
	}
	return []string{m.nodes.cursor}, m.showing(inDetails)
}
