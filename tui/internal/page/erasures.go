package page

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Erasures lists the records of secure erases, the newest first.
func Erasures(p Page, erasures []fleet.Erasure) (lines []string) {
	for _, e := range slices.Backward(erasures) {
		glyph := p.Good.Render("✓")
		if !e.Verified {
			glyph = p.Bad.Render("✗")
		}
		ended := p.Faint.Render(e.Ended.Local().Format("2006-01-02 15:04"))
		lines = append(lines, p.hang("  "+glyph+" "+ended+" ", fleet.Clean(e.Node+": "+e.String()+" · by "+e.Who))...)
	}
	return lines
}
