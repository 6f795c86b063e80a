package page

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Floor is where each rack and node is drawn. It depends on the inventory and the window alone, so
// nothing shifts as nodes change. Where all fits, racks are boxes of named nodes; otherwise a node is one glyph.
type Floor struct {
	// Spots are in the inventory's order.
	Spots []Spot
	// Height is how many lines the whole takes, and CellWidth how many cells a node.
	Height, CellWidth int

	racks     []*rack
	lines     [][]*rack // the racks on each line, from the left
	boxed     bool
	label     int // the width of a rack's name
	slotWidth int // of a slot's number in a box, if any node has one
	columns   int
}

// Spot is a node's place on the floor.
type Spot struct{ X, Y int }

type rack struct {
	name string
	// bySlot has the nodes' places in the inventory. Slot 0 has those that were given none.
	bySlot map[int][]int
	size   int
	cells  []place
	x, y   int
	rows   int
	tally  tally
}

// A place in a rack holds a node, or is empty.
type place struct{ node, slot int }

const (
	empty = -1
	// tallyWidth has room for a rack's count of nodes in trouble, or its draw.
	tallyWidth = 8
	// tagWidth has room for "off", "BMC ✗" or a reading beside a node's name.
	tagWidth = 6
)

// LayFloor places the racks side by side, in the order in which the inventory names them. As room runs out, it gives up
// first the slots that are empty in all racks, then the other gaps, and then the names.
func LayFloor(inv *inventory.Inventory, width, height int) *Floor {
	f := &Floor{Spots: make([]Spot, len(inv.Nodes))}
	byName, names := map[string]*rack{}, 0
	// depth is the most nodes that any rack has in a slot, as in an enclosure.
	depth := map[int]int{}
	for i, n := range inv.Nodes {
		r := byName[n.Rack]
		if r == nil {
			r = &rack{name: cmp.Or(fleet.Clean(n.Rack), "no rack"), bySlot: map[int][]int{}}
			byName[n.Rack], f.racks = r, append(f.racks, r)
		}
		r.bySlot[n.Slot], r.size = append(r.bySlot[n.Slot], i), r.size+1
		names, f.label = max(names, style.Width(n.Name)), max(f.label, min(style.Width(r.name), 16))
		if n.Slot > 0 {
			depth[n.Slot] = max(depth[n.Slot], len(r.bySlot[n.Slot]))
			f.slotWidth = max(f.slotWidth, len(slotText(n.Slot))+1)
		}
	}
	toScale := maps.Clone(depth)
	if used := slices.Sorted(maps.Keys(depth)); len(used) > 0 {
		for slot := used[0]; slot < used[len(used)-1]; slot++ {
			toScale[slot] = max(toScale[slot], 1)
		}
	}
	f.boxed, f.columns = true, 1
	f.CellWidth = max(f.slotWidth+names+style.Width("› ●   ")+tagWidth, f.label+tallyWidth+4)
	for _, slots := range []map[int]int{toScale, depth, nil} {
		f.arrange(slots)
		if f.CellWidth+3 <= width && f.place(width) <= height {
			return f
		}
	}
	for f.columns = 2; f.columns*f.CellWidth+3 <= width; f.columns++ {
		if f.place(width) <= height {
			return f
		}
	}
	f.boxed, f.CellWidth = false, 1
	room := width - f.label - tallyWidth - 4
	longest := f.arrange(depth)
	if longest > room {
		longest = f.arrange(nil)
	}
	f.columns = max(min(longest, room), 1)
	f.place(width)
	return f
}

// arrange gives each rack with slots that many places for each slot or, with depth nil, only those that it fills.
// A box has its highest slot on top, as a rack does, and a strip its lowest on the left. It returns the most places.
func (f *Floor) arrange(depth map[int]int) (longest int) {
	for _, r := range f.racks {
		slots := slices.Sorted(maps.Keys(r.bySlot))
		if depth != nil && len(r.bySlot[0]) < r.size {
			slots = slices.Sorted(maps.Keys(depth))
		}
		slots = slices.DeleteFunc(slots, func(slot int) bool { return slot == 0 })
		if f.boxed {
			slices.Reverse(slots)
		}
		r.cells = nil
		for _, slot := range append(slots, 0) {
			for _, node := range r.bySlot[slot] {
				r.cells = append(r.cells, place{node, slot})
			}
			for range depth[slot] - len(r.bySlot[slot]) {
				r.cells = append(r.cells, place{empty, slot})
			}
		}
		longest = max(longest, len(r.cells))
	}
	return longest
}

// place returns the floor's height.
func (f *Floor) place(width int) int {
	blockWidth, left, top := f.label+f.columns+tallyWidth+3, f.label+1, 0
	if f.boxed {
		blockWidth, left, top = f.columns*f.CellWidth+3, 1, 1
	}
	f.lines = nil
	for band := range slices.Chunk(f.racks, max(width/blockWidth, 1)) {
		rows := 0
		for _, r := range band {
			rows = max(rows, (len(r.cells)+f.columns-1)/f.columns)
		}
		for i, r := range band {
			r.x, r.y, r.rows = 1+i*blockWidth, len(f.lines), rows
			for j, at := range r.cells {
				column, row := j%f.columns, j/f.columns
				if f.boxed { // down, as in a rack
					column, row = j/rows, j%rows
				}
				if at.node != empty {
					f.Spots[at.node] = Spot{r.x + left + column*f.CellWidth, r.y + top + row}
				}
			}
		}
		f.lines = append(f.lines, slices.Repeat([][]*rack{band}, rows+2*top)...)
	}
	f.Height = len(f.lines)
	return f.Height
}
