package tui

import "strings"

// A mode is what the top screen is doing. As a set, it says where an action applies.
type mode uint

const (
	inNodes mode = 1 << iota
	inRacks
	inServices
	inHardware
	inDetails
	inLog
	inRuns
	inReading
	inOutput
	inFilter
	inSearch
	inPalette
	inPlanning // a question is on its way
	inReview   // a plan is on show, and nothing is asked
	inQuestion // y or n
	inPhrase
	inNote
	inLeaving

	inFleet    = inNodes | inRacks | inHardware
	atHome     = inFleet | inServices
	browsing   = atHome | inDetails | inLog
	typing     = inFilter | inSearch | inPalette | inPhrase | inNote
	everywhere = ^mode(0)
)

func (m mode) where() string {
	switch m {
	case inNodes:
		return "in the table of nodes"
	case inRacks:
		return "among the racks"
	case inHardware:
		return "in the hardware view"
	case inFleet:
		return "among the nodes, the racks or the hardware"
	case inLog:
		return "in a log that has the whole screen"
	}
	return "in one of the four views"
}

// An action is something that an operator can do. The one table of them feeds the keys, the footer,
// the help, the palette and the manual's page of keys.
type action struct {
	name  string // in the palette; an action that only makes sense as a key has none
	keys  []string
	modes mode
	hint  string // in the footer
	help  string // on the help page and in the palette
	// follows says, in the palette, what may be typed after the name.
	follows string
	// words gives what tab completes there, if not the names of nodes.
	words func(*model) []string
	// alwaysShown keeps the hint in a footer that is too short for all.
	alwaysShown bool
	// alone says that the key must be pressed alone, since it confirms, or gives later keys to another program.
	alone bool
	// disabled returns why the action can't be used now, or "".
	disabled func(*model) string
	do       func(*model)
	// parse reads what follows the name in the palette, and returns what that asks for.
	parse func(m *model, text string) (do func(), err error)
}

func (a action) refusal(m *model) string {
	if a.disabled == nil {
		return ""
	}
	return a.disabled(m)
}

func keys(names string) []string { return strings.Fields(names) }

func textIf(cond bool, why string) string {
	if cond {
		return why
	}
	return ""
}
