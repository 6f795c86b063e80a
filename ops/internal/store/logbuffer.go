package store

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// logBuffer holds lines until they are written. A line's ID here is only its place in the order.
type logBuffer struct {
	writing sync.Mutex // held across a write, so that batches keep their order

	mu     sync.Mutex
	nodes  map[string]*backlog
	size   int
	last   int64
	timer  *time.Timer // set while a write is due
	closed bool
}

// backlog is kept by node, so that one node's flood costs no other its lines.
type backlog struct {
	lines       []fleet.LogLine
	dropped     int
	lastDropped fleet.LogLine
}

func (b *logBuffer) add(line fleet.LogLine) {
	if b.nodes == nil {
		b.nodes = map[string]*backlog{}
	}
	node := b.nodes[line.Node]
	if node == nil {
		node = &backlog{}
		b.nodes[line.Node] = node
	}
	// One place is left for the line that counts the dropped.
	if n := len(node.lines); n >= linesPerNode-1 || b.size >= bufferedLines && n > 0 {
		node.dropped++
		node.lastDropped, node.lines = node.lines[0], node.lines[1:]
		b.size--
	}
	node.lines = append(node.lines, line)
	b.size++
}

func (b *logBuffer) take() map[string]*backlog {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
	}
	nodes := b.nodes
	b.nodes, b.size, b.timer = nil, 0, nil
	return nodes
}

// putBack returns lines that could not be written, ahead of those that came since.
func (b *logBuffer) putBack(nodes map[string]*backlog) {
	b.mu.Lock()
	defer b.mu.Unlock()
	newer := b.nodes
	b.nodes, b.size = nodes, 0
	for _, node := range nodes {
		b.size += len(node.lines)
	}
	for name, node := range newer {
		for _, line := range node.lines {
			b.add(line)
		}
		if kept := b.nodes[name]; node.dropped > 0 {
			kept.dropped += node.dropped
			if kept.lastDropped.ID == 0 {
				kept.lastDropped = node.lastDropped
			}
		}
	}
}

// inOrder merges backlogs, with a count in the place of the lines that were dropped.
func inOrder(nodes map[string]*backlog) (lines []fleet.LogLine) {
	for _, node := range nodes {
		if node.dropped > 0 {
			count := node.lastDropped
			count.Text = fmt.Sprintf("[%d lines dropped]", node.dropped)
			lines = append(lines, count)
		}
		lines = append(lines, node.lines...)
	}
	slices.SortFunc(lines, func(a, b fleet.LogLine) int { return cmp.Compare(a.ID, b.ID) })
	return lines
}
