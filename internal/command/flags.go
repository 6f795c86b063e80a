package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/ops/plan"
)

// An option is a flag that sets a part of a request. Having both directions in one row keeps advice from losing it.
type option struct {
	// takenBy is nil for an option that every command takes.
	takenBy  func(Command) bool
	register func(*pflag.FlagSet, *Flags)
	// words gives the flag as it is typed, or nothing if the request has its default.
	words func(plan.Request) []string
}

func rolls(c Command) bool { return c.Verb.Rolls() }

func wordsIf(set bool, words ...string) []string {
	if set {
		return words
	}
	return nil
}

var options = []option{{
	takenBy: rolls,
	register: func(set *pflag.FlagSet, f *Flags) {
		set.BoolVar(&f.req.Resume, "resume", false, "go on where a rolling run stopped")
	},
	words: func(r plan.Request) []string { return wordsIf(r.Resume, "--resume") },
}, {
	takenBy: rolls,
	register: func(set *pflag.FlagSet, f *Flags) {
		set.IntVar(&f.req.MaxUnavailable, "max-unavailable", 1, "take at most `N` nodes out in one wave")
	},
	words: func(r plan.Request) []string {
		return wordsIf(r.MaxUnavailable > 1, "--max-unavailable", strconv.Itoa(r.MaxUnavailable))
	},
}, {
	takenBy: rolls,
	register: func(set *pflag.FlagSet, f *Flags) {
		set.IntVar(&f.req.MaxFailures, "max-failures", 0,
			"start further waves while no more than `N` nodes have failed")
	},
	words: func(r plan.Request) []string {
		return wordsIf(r.MaxFailures > 0, "--max-failures", strconv.Itoa(r.MaxFailures))
	},
}, {
	takenBy: func(c Command) bool { return c.Paced },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.DurationVar(&f.req.Stagger, "stagger", 0, "leave at least this `TIME` between two nodes, such as 2s")
	},
	words: func(r plan.Request) []string { return wordsIf(r.Stagger > 0, "--stagger", r.Stagger.String()) },
}, {
	register: func(set *pflag.FlagSet, f *Flags) {
		set.BoolVar(&f.req.SkipFailed, "skip-failed", false, "go on without the nodes that are refused")
	},
	words: func(r plan.Request) []string { return wordsIf(r.SkipFailed, "--skip-failed") },
}, {
	register: func(set *pflag.FlagSet, f *Flags) {
		set.StringArrayVar(&f.force, "force", nil, "override a `GUARD`: quorum, pools, drain or identity")
	},
	words: func(r plan.Request) (words []string) {
		for _, guard := range r.Force {
			words = append(words, "--force", string(guard))
		}
		return words
	},
}, {
	takenBy: func(c Command) bool { return c.Holds },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.StringVar(&f.req.Reason, "reason", "", "record `TEXT` as why the nodes were taken out")
	},
	words: func(r plan.Request) []string { return wordsIf(r.Reason != "", "--reason", r.Reason) },
}}

// Flags holds the values of a command's flags.
type Flags struct {
	choice Choice
	req    plan.Request
	force  []string
	// variants are the flags that select another row of the table, by that row's argument.
	variants map[string]*bool
}

// Register adds the flags that make up the command's request to a set.
func (c Command) Register(set *pflag.FlagSet) *Flags {
	f := &Flags{req: plan.Request{Verb: c.Verb, Argument: c.Argument}, variants: map[string]*bool{}}
	f.choice.Register(set)
	for _, o := range options {
		if o.takenBy == nil || o.takenBy(c) {
			o.register(set, f)
		}
	}
	for _, other := range All {
		if _, flag := other.Typed(); other.Verb == c.Verb && flag != "" {
			f.variants[other.Argument] = set.Bool(flag, false, other.Hint)
		}
	}
	return f
}

// Request is what was asked for, once the set has been parsed. names are the words that were no flags.
func (f *Flags) Request(names []string) (req plan.Request, err error) {
	req = f.req
	switch {
	case req.Stagger < 0:
		return req, errors.New("--stagger can't be negative")
	case req.Verb.Rolls() && req.MaxUnavailable < 1:
		return req, errors.New("--max-unavailable must be at least 1")
	case req.MaxFailures < 0:
		return req, errors.New("--max-failures can't be negative")
	}
	for _, list := range f.force {
		for word := range strings.SplitSeq(list, ",") {
			if !slices.Contains(plan.Guards(), plan.Guard(word)) {
				return req, fmt.Errorf("--force takes quorum, pools, drain or identity; not %q", word)
			}
			req.Force = append(req.Force, plan.Guard(word))
		}
	}
	for argument, chosen := range f.variants {
		if *chosen {
			req.Argument = argument
		}
	}
	req.Select, err = f.choice.Selector(names)
	return req, err
}

// Args is the request as the words that follow "rackhand".
func Args(req plan.Request) []string {
	words, flag := find(req).Typed()
	words = append(words, wordsIf(flag != "", "--"+flag)...)
	words = append(words, selectorWords(req.Select)...)
	for _, o := range options {
		words = append(words, o.words(req)...)
	}
	return words
}

// Line is the request as a line that can be pasted into a shell.
func Line(req plan.Request) string {
	words := []string{"rackhand"}
	for _, word := range Args(req) {
		words = append(words, Quote(word))
	}
	return strings.Join(words, " ")
}

// Title names a request in the history and in locks: what is done to which nodes, without the pace or the reason.
func Title(req plan.Request) string {
	if req.Unattended != nil {
		return "apply (unattended)"
	}
	short := plan.Request{
		Verb: req.Verb, Argument: req.Argument, Select: req.Select, Resume: req.Resume, Force: req.Force,
	}
	return strings.Join(Args(short), " ")
}

// Quote makes a word safe to paste into a shell.
func Quote(word string) string {
	special := func(r rune) bool {
		alphanumeric := r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !alphanumeric && !strings.ContainsRune("_@%+=:,./-", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
