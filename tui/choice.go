package tui

// cursor is the one node that the operator is looking at, or "".
func (m *model) cursor() string {
	for _, s := range m.screens {
		if d, ok := s.(*details); ok {
			return d.name
		}
	}
	if m.showing(inServices) {
		return m.services.chosen().Node
	}
	if m.showing(inHardware) {
		return m.hardware.cursor(m)
	}
	return m.nodes.cursor
}

// unknownMember is the ID of the member under the cursor, if the inventory has no node for it.
func (m *model) unknownMember() string {
	return textIf(m.showing(inServices), m.services.chosen().Stranger)
}

// takesMarks is false where marks can't be seen.
func (m *model) takesMarks() bool { return len(m.nodes.marked) > 0 && !m.showing(inDetails|inServices) }

// chosen is what an action takes: the marked nodes, or the cursor's. Only what was picked narrows an apply.
func (m *model) chosen() (names []string, picked bool) {
	switch {
	case m.takesMarks():
		return m.nodes.marked, true
	case m.cursor() == "":
		return nil, false
	}
	return []string{m.cursor()}, m.showing(inDetails)
}

// takesFilter reports whether p and a take what the filter shows, as they do where it is in force and
// nothing is marked.
func takesFilter(m *model) bool {
	return m.nodes.filter != "" && !m.takesMarks() && !m.showing(inDetails|inServices)
}

// nothingMatches keeps an apply from taking the whole inventory, which an empty list of nodes would mean.
func nothingMatches(m *model) string {
	return textIf(takesFilter(m) && m.nodes.matches == 0, "no node matches the filter")
}

func noCursor(m *model) string { return textIf(m.cursor() == "", "no node is chosen") }

// inSight is the cursor's node and, in the table, the other rows on the screen.
func inSight(m *model) []string {
	names := []string{m.cursor()}
	if l := m.nodes; m.screens[0] == l && !m.showing(inDetails) {
		for _, s := range l.rows[min(l.top, len(l.rows)):min(l.top+l.fits, len(l.rows))] {
			names = append(names, s.Name)
		}
	}
	return names
}
