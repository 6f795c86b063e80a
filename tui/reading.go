package tui

import (
	"cmp"
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/page"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// A reading shows the answer to one question.
type reading struct {
	scroll
	title   string
	abandon func()
	content func(page.Page) []string // nil until the answer has come
	lines   []string
	width   int
}

func (r *reading) mode() mode { return inReading }

func (r *reading) leave(*model) { r.abandon() }

func (r *reading) draw(m *model, height int) []string {
	if r.content == nil {
		return r.frame(m, r.title, []string{"", " " + m.page.Accent.Render("◐") + " Asking…"}, height)
	}
	if r.width != m.page.Width {
		r.lines, r.width = r.content(m.page), m.page.Width
	}
	if len(r.lines) == 0 {
		r.lines = []string{"", " There is nothing yet."}
	}
	return r.frame(m, r.title, r.lines, height)
}

func read[T any](
	m *model, title string, question func(context.Context, work.Engine, []string) (T, error),
	draw func(page.Page, T) []string,
) {
	names, _ := m.chosen()
	r := &reading{title: title + " " + fleet.Clean(fleet.Fold(names))}
	m.push(r)
	r.abandon = ask(m, func(ctx context.Context, e work.Engine) (T, error) {
		return question(ctx, e, names)
	}, func(answer T, err error) {
		r.content = func(p page.Page) []string {
			if err != nil {
				return p.Error(err)
			}
			return draw(p, answer)
		}
	})
}

// These bound what a reading holds. The commands of the same names give the rest.
const (
	mostHistory = 1000
	mostEvents  = 50
)

func readHistory(m *model) {
	names, _ := m.chosen()
	read(m, "History", func(ctx context.Context, e work.Engine, names []string) ([]fleet.Entry, error) {
		return e.History(ctx, names, mostHistory)
	}, func(p page.Page, entries []fleet.Entry) []string { return page.History(p, entries, len(names) > 1) })
}

func readErasures(m *model) {
	read(m, "Erasures", func(ctx context.Context, e work.Engine, names []string) ([]fleet.Erasure, error) {
		return e.Erasures(ctx, names)
	}, page.Erasures)
}

func readSensors(m *model) {
	read(m, "Sensors", func(ctx context.Context, e work.Engine, names []string) (all []ops.SensorReading, err error) {
		err = e.Sensors(ctx, names, func(r ops.SensorReading) { all = append(all, r) })
		slices.SortFunc(all, func(a, b ops.SensorReading) int { return natural(a.Node, b.Node) })
		return all, err
	}, page.Sensors)
}

func readEvents(m *model) {
	read(m, "Events", func(ctx context.Context, e work.Engine, names []string) (all []ops.EventReading, err error) {
		err = e.Events(ctx, names, mostEvents, func(r ops.EventReading) { all = append(all, r) })
		slices.SortFunc(all, func(a, b ops.EventReading) int { return natural(a.Node, b.Node) })
		return all, err
	}, page.Events)
}

func readFacts(m *model) {
	read(m, "Facts", func(ctx context.Context, e work.Engine, names []string) (all []fleet.FactsReading, err error) {
		err = e.Facts(ctx, names, func(r fleet.FactsReading) { all = append(all, r) })
		slices.SortFunc(all, func(a, b fleet.FactsReading) int { return natural(a.Node, b.Node) })
		return all, err
	}, page.AllFacts)
}

func readBIOS(m *model) {
	models := cmp.Or(m.hardware.survey, &survey{}).models
	read(m, "BIOS", func(ctx context.Context, e work.Engine, names []string) (all []fleet.BIOSReading, err error) {
		err = e.BIOS(ctx, names, func(r fleet.BIOSReading) { all = append(all, r) })
		slices.SortFunc(all, func(a, b fleet.BIOSReading) int { return natural(a.Node, b.Node) })
		return all, err
	}, func(p page.Page, all []fleet.BIOSReading) []string { return page.BIOS(p, all, models) })
}
