package style

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Width is how many cells the text takes.
func Width(text string) int { return ansi.StringWidth(text) }

// Cut shortens text to the width, and shows that it did.
func Cut(text string, width int) string { return ansi.Truncate(text, max(width, 0), "…") }

// Fit cuts or pads text to exactly the width.
func Fit(text string, width int) string {
	text = Cut(text, width)
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// Ends puts two texts at the ends of a line. The left one gives way.
func Ends(left, right string, width int) string {
	if right == "" {
		return Cut(left, width)
	}
	return Fit(left, width-Width(right)-2) + "  " + right
}

// Fill cuts or pads lines to exactly the height.
func Fill(lines []string, height int) []string {
	filled := make([]string, max(height, 0))
	copy(filled, lines)
	return filled
}

// Wrap cleans outside text and breaks it into lines: at spaces, or else after the commas of a
// list of names. It never breaks at a hyphen, which would garble a name or a flag.
func Wrap(text string, width int) []string {
	text, width = fleet.Clean(text), max(width, 2)
	var lines []string
	for {
		// No line needs more than this to fill it, and measuring the rest each time would be quadratic.
		window := text[:min(len(text), 16*width)]
		head := ansi.Truncate(window, width, "")
		if head == text || head == "" {
			return append(lines, text)
		}
		if space := strings.LastIndexByte(text[:len(head)+1], ' '); space > len(head)/3 {
			head = head[:space]
		} else if comma := strings.LastIndexByte(head, ','); comma > 0 {
			head = head[:comma+1]
		}
		lines = append(lines, head)
		text = strings.TrimLeft(text[len(head):], " ")
		if text == "" {
			return lines
		}
	}
}

// Hang wraps text to the right of a lead, which may be styled.
func Hang(lead, text string, textStyle lipgloss.Style, width int) []string {
	indent := strings.Repeat(" ", Width(lead))
	lines := Wrap(text, width-len(indent))
	for i, line := range lines {
		lines[i], lead = lead+textStyle.Render(line), indent
	}
	return lines
}

// Duration is a length of time to the second, in at most two units.
func Duration(d time.Duration) string {
	switch s := int(max(d, 0).Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
}

// Roughly is a length of time in one unit, which changes seldom enough to keep a screen calm.
func Roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return Duration(d.Truncate(10 * time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Spark draws a trend. A change of less than a tenth doesn't use the whole height, so noise stays flat.
func Spark(values []float32) string {
	if len(values) < 2 {
		return ""
	}
	levels := []rune("▁▂▃▄▅▆▇")
	low, high := slices.Min(values), slices.Max(values)
	span := max(high-low, max(high, -low)/10)
	var b strings.Builder
	for _, v := range values {
		level := 0
		if span > 0 {
			level = min(max(int((v-low)/span*float32(len(levels))), 0), len(levels)-1)
		}
		b.WriteRune(levels[level])
	}
	return b.String()
}
