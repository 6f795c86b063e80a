package inventory

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

var (
	// restarts matches a command that restarts the machine, where a command may begin.
	restarts = lazy.Regexp(`(?m)(?:^|[;&|({]|\b(?:then|else|do|sudo|nohup|exec)\s)\s*(?:(?:/usr)?/s?bin/)?` +
		`(?:reboot|systemctl\s+(?:-\S+\s+)*reboot|shutdown\s+(?:\S+\s+)*?(?:-r|--reboot))(?:$|[\s;&|)}])`)
	stopsAtErrors = lazy.Regexp(`\bset\s+(?:-\w+\s+)*(?:-[A-Za-z]*e|-[A-Za-z]*o\s+errexit)`)
	// continued matches the end of a line whose command goes on in the next.
	continued = lazy.Regexp(`(?:\\|&&|\|)[ \t]*\n`)
)

// warnOfCommand points out the two ways in which a run step is often reported as done when it isn't.
func (d *decoder) warnOfCommand(script string, line int) {
	if restarts().MatchString(script) {
		d.warn(line, "use the step reboot: true, which keeps quorum and waits until the node is back",
			"run restarts the node, and counts as done before the node has gone down")
	}
	commands := 0
	for text := range strings.Lines(continued().ReplaceAllString(script, " ")) {
		if text = strings.TrimSpace(text); text != "" && text[0] != '#' {
			commands++
		}
	}
	if commands > 1 && !stopsAtErrors().MatchString(script) {
		d.warn(line, "start it with set -e", "run has several lines, and only a failure of the last would be noticed")
	}
}

// warnOfMissingFiles points out what a run would refuse. It is no error, since a file may be made before that run.
func (d *decoder) warnOfMissingFiles() {
	missing := map[string]bool{"": false}
	check := func(line int, what, path string) {
		if _, known := missing[path]; !known {
			_, err := os.Stat(path)
			missing[path] = errors.Is(err, fs.ErrNotExist)
		}
		if missing[path] {
			d.warn(line, "make the file, or fix its path", what+" "+strconv.Quote(path)+" does not exist")
		}
	}
	for _, section := range d.sections() {
		for _, name := range slices.Sorted(maps.Keys(section.lists)) {
			for _, step := range *section.lists[name] {
				check(step.line, "script", step.Script)
				if step.Upload != nil {
					check(step.line, "upload source", step.Upload.From)
				}
			}
		}
	}
	for _, r := range d.created {
		check(r.line, "create.config", d.inv.Clusters[r.name].Create.Config)
	}
}
