package tui

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/style"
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
	// An updater is a screen that takes in news while it is open.
	updater interface{ update(m *model) }
	// A closer is a screen that has something to end when it closes.
	closer interface{ leave(m *model) }

	// stateChanged says that the runner's state has changed.
	stateChanged struct{}
	// later is something to do in Update, once a command has finished waiting.
	later func()
)

type model struct {
	inv      *inventory.Inventory
	readOnly bool
	runner   *work.Runner
	actions  []action
	page     page.Page
	height   int
	term     terminal
	// onScreen lasts for as long as there is a terminal.
	onScreen context.Context

	state work.State
	// tickAt is when the screen is next drawn with no news.
	tickAt time.Time

	// The first of screens is one of these four.
	nodes    *nodeList
	racks    *racks
	services *services
	hardware *hardware
	screens  []screen
	log      logPane
	adviser  adviser
	typed    typedLines
	// key is the latest, and lastRead is how many bytes the terminal gave with it.
	key      key
	lastRead atomic.Int32
	// message stands in the status line until the next key.
	message string
	// ignoreKeysUntil is when keys count again, after the screen has changed under the operator's hands.
	ignoreKeysUntil time.Time
	mouseOff        bool
	// leftAt is when the operator chose to leave while work ran.
	leftAt time.Time
	// closing says that keys no longer count.
	closing bool
	cmds    []tea.Cmd
}

func newModel(onScreen context.Context, engine work.Engine, runner *work.Runner, term terminal) *model {
	m := &model{
		readOnly: engine.ReadOnly(), runner: runner, actions: actions(),
		page: page.Page{Theme: style.New(term.getenv)}, term: term, onScreen: onScreen,
		nodes: &nodeList{marks: map[string]bool{}}, racks: &racks{}, services: &services{}, hardware: &hardware{},
	}
	m.screens = []screen{m.nodes}
	m.use(engine.Inventory())
	m.takeMouse()
	var err error
	if m.nodes.columns.chosen, err = parseColumns(term.getenv(columnsVariable)); err != nil {
		m.message = columnsVariable + ": " + err.Error()
	}
	return m
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.page.Now = time.Now()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.page.Width, m.height, m.racks.floor = msg.Width, msg.Height, nil
	case tea.KeyMsg:
		for _, k := range split(msg, m.lastRead.Load() > 1) {
			m.press(k)
			m.updateScreens()
		}
	case tea.MouseMsg:
		m.mouse(msg)
	case later:
		msg()
	}
	m.syncState()
	cmd := tea.Batch(m.cmds...)
	m.cmds = nil
	return m, cmd
}

// agePeriod is how often an idle console looks whether a reading has grown old. It writes only if one has.
const agePeriod = 5 * time.Second

// syncState takes in the runner's state, and starts whatever follows from it.
func (m *model) syncState() {
	old := m.state
	m.state = m.runner.State()
	m.page.Snapshot, m.page.Overview = m.state.Snapshot, m.state.Overview
	if m.state.Inventory != m.inv {
		m.use(m.state.Inventory)
	}
	if m.state.Snapshot != old.Snapshot {
		m.nodes.refresh(m)
	}
	if e := m.state.Notice; e != old.Notice && e.Node == "" { // a node's own news shows in its row
		m.message = e.Text
	}
	m.updateScreens()
	m.adviser.update(m)
	m.log.aim(m)
	m.runner.Focus(inSight(m))
	active := len(m.state.Active()) > 0
	if m.top().mode() == inLeaving && !active {
		m.close()
	}
	if active || m.state.Overview != nil && m.state.Overview.Working || len(m.state.Others) > 0 {
		m.tickIn(time.Second)
	} else {
		m.tickIn(agePeriod)
	}
}

func (m *model) updateScreens() {
	for _, s := range m.screens {
		if u, ok := s.(updater); ok && m.state.Snapshot != nil {
			u.update(m)
		}
	}
}

// tickIn has the screen drawn again within that time.
func (m *model) tickIn(d time.Duration) {
	if at := m.page.Now.Add(d); !m.tickAt.After(m.page.Now) || at.Before(m.tickAt) {
		m.tickAt = at
		m.after(d, func() {})
	}
}

func (m *model) after(d time.Duration, do func()) {
	m.cmds = append(m.cmds, tea.Tick(d, func(time.Time) tea.Msg { return later(do) }))
}

// ask puts a question to the engine, and calls then in Update, even if the question was abandoned.
func ask[T any](
	m *model, question func(context.Context, work.Engine) (T, error), then func(T, error),
) (abandon func()) {
	result, abandon := work.Ask(m.runner, question)
	m.cmds = append(m.cmds, func() tea.Msg {
		answer := <-result
		return later(func() { then(answer.Value, answer.Err) })
	})
	return abandon
}

func (m *model) close() {
	for _, s := range m.screens {
		if x, ok := s.(*execution); ok {
			x.leave(m)
		}
	}
	m.closing, m.cmds = true, append(m.cmds, tea.Quit)
}

func (m *model) top() screen { return m.screens[len(m.screens)-1] }

func (m *model) push(s screen) { m.screens = append(m.screens, s) }

func (m *model) pop() {
	if s, ok := m.top().(closer); ok {
		s.leave(m)
	}
	if len(m.screens) > 1 {
		m.screens = m.screens[:len(m.screens)-1]
	}
}

// show closes whatever is open, and goes to one of the four views.
func (m *model) show(home screen) {
	for len(m.screens) > 1 {
		m.pop()
	}
	m.screens[0] = home
	m.services.forget()
}

// showing reports whether a screen of that mode is open, on top or not.
func (m *model) showing(mode mode) bool {
	return slices.ContainsFunc(m.screens, func(s screen) bool { return s.mode()&mode != 0 })
}
