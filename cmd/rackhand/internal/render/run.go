package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
)

// slowStep is how many seconds a step must take for its end to be worth a line.
const slowStep = 5

// Event is the line of progress for an event, if it has one.
func Event(pal output.Palette, e fleet.Event) string {
	text := e.Text
	switch e.Type {
	case fleet.StepStarted, fleet.Notice:
	case fleet.Output:
		text = pal.Paint(output.Faint, "  | ") + text
	case fleet.Progress:
		text = pal.Paint(output.Faint, "  "+text)
	case fleet.StepDone:
		if e.Seconds < slowStep {
			return ""
		}
		text = pal.Paint(output.Faint, "  done in "+output.Duration(e.Seconds))
	case fleet.StepFailed:
		text = pal.Paint(output.Red, "FAILED: ") + text
	case fleet.StepBlocked:
		text = pal.Paint(output.Yellow, "blocked: ") + text
	default:
		return ""
	}
	if e.Node != "" {
		text = pal.Paint(output.Bold, e.Node+":") + " " + text
	}
	return pal.Paint(output.Faint, e.Time.Local().Format(time.TimeOnly)) + " " + text + "\n"
}

// Summary says how a run ended, and how to go on.
func Summary(pal output.Palette, s *fleet.Summary) string {
	var b strings.Builder
	b.WriteString(outcomeLine(pal, s) + "\n")
	if s.Halted != "" {
		fmt.Fprintf(&b, "%s %s\n", pal.Paint(output.Red, "Halted:"), s.Halted)
	}
	if s.CancelledBy != "" {
		fmt.Fprintf(&b, "%s %s\n", pal.Paint(output.Yellow, "Cancelled by:"), s.CancelledBy)
	}
	names := func(t output.Color, title string, nodes []string) {
		if len(nodes) > 0 {
			fmt.Fprintf(&b, "%s %s\n", pal.Paint(t, title+":"), fleet.Fold(nodes))
		}
	}
	setbacks := func(t output.Color, title string, setbacks []fleet.Setback) {
		b.WriteString(listText(pal, t, title, view.Setbacks(setbacks)))
	}
	names(output.Green, "Done", s.Done)
	setbacks(output.Red, "Failed", s.Failed)
	setbacks(output.Yellow, "Blocked", s.Blocked)
	setbacks(output.Yellow, "Skipped", s.Skipped)
	names(output.Yellow, "Interrupted", s.Interrupted)
	names(output.Bold, "Still up", s.Running)
	if len(s.Next) > 0 {
		var rows [][]output.Cell
		for _, advice := range s.Next {
			rows = append(rows, []output.Cell{{Text: "  to " + advice.To + ":"}, {Text: advice.Command}})
		}
		b.WriteString(pal.Paint(output.Bold, "Next:") + "\n" + pal.Table(rows))
	}
	return b.String()
}

func outcomeLine(pal output.Palette, s *fleet.Summary) string {
	if len(s.Done)+len(s.Failed)+len(s.Blocked)+len(s.Interrupted) == 0 && s.Halted == "" {
		return "Nothing to do."
	}
	line := fmt.Sprintf("%s ended after %s", s.Command, output.Duration(s.Seconds))
	if totals := view.Totals(s); len(totals) > 0 {
		line += ": " + strings.Join(totals, ", ")
	}
	return pal.Paint(output.Bold, line+".")
}
