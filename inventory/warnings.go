package inventory

import (
	"regexp"
	"strings"
)

var (
	// restarts matches a command that restarts the machine, where a command may begin.
	restarts = regexp.MustCompile(`(?m)(?:^|[;&|({]|\b(?:then|else|do|sudo|nohup|exec)\s)\s*(?:(?:/usr)?/s?bin/)?` +
		`(?:reboot|systemctl\s+(?:-\S+\s+)*reboot|shutdown\s+(?:\S+\s+)*?(?:-r|--reboot))(?:$|[\s;&|)}])`)
	stopsAtErrors = regexp.MustCompile(`\bset\s+(?:-\w+\s+)*(?:-[A-Za-z]*e|-[A-Za-z]*o\s+errexit)`)
	// continued matches the end of a line whose command goes on in the next.
	continued = regexp.MustCompile(`(?:\\|&&|\|)[ \t]*\n`)
)

// warnOfCommand points out the two ways in which a run step is often reported as done when it isn't.
func (d *decoder) warnOfCommand(script string, line int) {
	if restarts.MatchString(script) {
		d.warn(line, "use the step reboot: true, which keeps quorum and waits until the node is back",
			"run restarts the node, and counts as done before the node has gone down")
	}
	commands := 0
	for text := range strings.Lines(continued.ReplaceAllString(script, " ")) {
		if text = strings.TrimSpace(text); text != "" && text[0] != '#' {
			commands++
		}
	}
	if commands > 1 && !stopsAtErrors.MatchString(script) {
		d.warn(line, "start it with set -e", "run has several lines, and only a failure of the last would be noticed")
	}
}
