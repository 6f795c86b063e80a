package plan

import (
	"regexp"
	"strconv"
	"strings"
)

// Args is the request as the words that follow "rackhand". All advice is built from it, so that none loses a flag.
func (r Request) Args() []string {
	words := strings.Fields(string(r.Verb))
	addIf := func(set bool, more ...string) {
		if set {
			words = append(words, more...)
		}
	}
	addIf(r.Verb == Boot, r.Argument)
	addIf(r.Verb == Identify && r.Argument == "off", "--off")
	words = append(words, r.Select.Names...)
	for _, label := range r.Select.Labels {
		words = append(words, "-l", label)
	}
	addIf(r.Select.All, "--all")
	addIf(r.Resume, "--resume")
	addIf(r.MaxUnavailable > 1, "--max-unavailable", strconv.Itoa(r.MaxUnavailable))
	addIf(r.MaxFailures > 0, "--max-failures", strconv.Itoa(r.MaxFailures))
	addIf(r.Stagger > 0, "--stagger", r.Stagger.String())
	addIf(r.SkipFailed, "--skip-failed")
	for _, guard := range r.Force {
		words = append(words, "--force", string(guard))
	}
	addIf(r.Reason != "", "--reason", r.Reason)
	return words
}

// Command is the request as a line that can be pasted into a shell.
func (r Request) Command() string {
	words := []string{"rackhand"}
	for _, word := range r.Args() {
		words = append(words, shellWord(word))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w.=,/-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
