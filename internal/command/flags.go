package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/rackhand/rackhand/inventory"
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

// rolls is false for a row that is in no group, which stands for the flags that all commands share.
func rolls(c Command) bool { return c.Verb.Rolls() && c.Group != 0 }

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
		usage := "take at most `N` nodes, or N% of them, out in one wave"
		if followsRollout(f.req.Verb) {
			usage += " (default: the workflow's rollout)"
		} else {
			f.req.MaxUnavailable = 1
		}
		set.Var(widthFlag{&f.req}, "max-unavailable", usage)
	},
	words: func(r plan.Request) []string {
		given := r.MaxUnavailable > 1 || r.Percent || r.MaxUnavailable == 1 && followsRollout(r.Verb)
		return wordsIf(given, "--max-unavailable", widthFlag{&r}.String())
	},
}, {
	takenBy: rolls,
	register: func(set *pflag.FlagSet, f *Flags) {
		set.Func("canary", "let `N` nodes go first; a failure among them stops the run", func(text string) error {
			n, err := strconv.Atoi(text)
			if err != nil || n < 0 {
				return errors.New("it takes a number of nodes")
			}
			f.req.Canary = &n
			return nil
		})
	},
	words: func(r plan.Request) []string {
		if r.Canary == nil {
			return nil
		}
		return []string{"--canary", strconv.Itoa(*r.Canary)}
	},
}, {
	takenBy: rolls,
	register: func(set *pflag.FlagSet, f *Flags) {
		set.Func("pause", "after the canary, wait this `TIME`, and check that it is still healthy", func(text string) error {
			d, err := time.ParseDuration(text)
			if err != nil || d < 0 {
				return errors.New("it takes a time, such as 5m")
			}
			f.req.Pause = &d
			return nil
		})
	},
	words: func(r plan.Request) []string {
		if r.Pause == nil {
			return nil
		}
		return []string{"--pause", r.Pause.String()}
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
	takenBy: func(c Command) bool { return c.Verb == plan.Teardown },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.BoolVar(&f.req.SkipSteps, "skip-steps", false,
			"leave out the teardown steps that need a node's own system, if that doesn't answer")
	},
	words: func(r plan.Request) []string { return wordsIf(r.SkipSteps, "--skip-steps") },
}, {
	takenBy: func(c Command) bool { return c.Verb == plan.Reboot },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.Func("via", "restart by this `WAY`: bmc (the default), or ssh where the BMC is down", func(way string) error {
			if way != "ssh" && way != "bmc" {
				return errors.New("it takes ssh or bmc")
			}
			f.req.Via = strings.TrimPrefix(way, "bmc")
			return nil
		})
	},
	words: func(r plan.Request) []string { return wordsIf(r.Via != "", "--via", r.Via) },
}, {
	takenBy: func(c Command) bool { return c.Paced },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.DurationVar(&f.req.Stagger, "stagger", 0, "leave at least this `TIME` between two nodes, such as 2s")
	},
	words: func(r plan.Request) []string { return wordsIf(r.Stagger > 0, "--stagger", r.Stagger.String()) },
}, {
	takenBy: func(c Command) bool { return c.Verb == plan.Recover },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.Func("from", "restore the snapshot in `FILE`, and not the freshest survivor", setPath(&f.req.From))
	},
	words: func(r plan.Request) []string { return wordsIf(r.From != "", "--from", r.From) },
}, {
	takenBy: func(c Command) bool { return c.Operand == Cluster },
	register: func(set *pflag.FlagSet, f *Flags) {
		usage := "save it in this `FILE`, or under a new name if that is a folder"
		if f.req.Verb == plan.Recover {
			usage = "keep the backup that is taken first in this `FOLDER`"
		}
		set.Func(toFlags[f.req.Verb], usage+" (default: rackhand-backups, beside the inventory)", setPath(&f.req.To))
	},
	words: func(r plan.Request) []string { return wordsIf(r.To != "", "--"+toFlags[r.Verb], r.To) },
}, {
	takenBy: func(c Command) bool { return c.Operand != Cluster },
	register: func(set *pflag.FlagSet, f *Flags) {
		set.BoolVar(&f.req.SkipFailed, "skip-failed", false, "go on without the nodes that are refused")
	},
	words: func(r plan.Request) []string { return wordsIf(r.SkipFailed, "--skip-failed") },
}, {
	register: func(set *pflag.FlagSet, f *Flags) {
		set.Var((*Repeated)(&f.force), "force", "override a `GUARD`: quorum, pools, drain or identity")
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

var toFlags = map[plan.Verb]string{plan.Backup: "to", plan.Recover: "backup-to"}

// setPath refuses an empty path, since an unset shell variable must not come to mean the default.
func setPath(into *string) func(string) error {
	return func(path string) error {
		if *into = path; path == "" {
			return errors.New("it names no file")
		}
		return nil
	}
}

func followsRollout(verb plan.Verb) bool { return verb == plan.Apply || verb == plan.Configure }

// widthFlag is --max-unavailable.
type widthFlag struct{ req *plan.Request }

func (w widthFlag) Type() string { return "int" }

func (w widthFlag) String() string {
	return inventory.Share{N: w.req.MaxUnavailable, Percent: w.req.Percent}.String()
}

func (w widthFlag) Set(text string) error {
	var share inventory.Share
	if err := share.UnmarshalText([]byte(text)); err != nil {
		return errors.New("--max-unavailable must be at least 1, or from 1% to 100%")
	}
	w.req.MaxUnavailable, w.req.Percent = share.N, share.Percent
	return nil
}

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
	if c.Operand != Cluster {
		f.choice.Register(set)
	}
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

// Variants lists the arguments of the rows that flags have selected.
func (f *Flags) Variants() (chosen []string) {
	for argument, set := range f.variants {
		if *set {
			chosen = append(chosen, argument)
		}
	}
	slices.Sort(chosen)
	return chosen
}

// Choice is the flags that choose nodes, for a command that may also only read.
func (f *Flags) Choice() Choice { return f.choice }

// Request is what was asked for, once the set has been parsed. names are the words that were no flags.
func (f *Flags) Request(names []string) (req plan.Request, err error) {
	req = f.req
	switch {
	case req.Stagger < 0:
		return req, errors.New("--stagger can't be negative")
	case req.Canary != nil && *req.Canary == 0 && req.Pause != nil && *req.Pause > 0:
		return req, errors.New("--pause comes after the canary, so it can't go with --canary 0")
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
	switch chosen := f.Variants(); {
	case len(chosen) > 1:
		return req, fmt.Errorf("give only one of --%s", strings.Join(chosen, " and --"))
	case len(chosen) == 1:
		req.Argument = chosen[0]
	}
	if req.Operand, names, err = cutOperand(find(req), names); err != nil {
		return req, err
	}
	req.Select, err = f.choice.Selector(names)
	return req, err
}

// cutOperand takes the command's operand, if it has one, from the words that were no flags.
func cutOperand(c Command, words []string) (operand string, names []string, err error) {
	switch last := len(words) - 1; {
	case c.Operand == "":
		return "", words, nil
	case c.Operand == Cluster && last < 0:
		return "", nil, nil // the console goes by the chosen node, and the command line is told which there are
	case c.Operand == Cluster && last > 0:
		return "", nil, fmt.Errorf("%s takes one cluster, and no nodes", c.Verb)
	case last < 0:
		return "", nil, fmt.Errorf("%s takes %s, as in: %s", c.Verb, c.Usage(),
			strings.TrimSpace(strings.Split(c.Example, "\n")[0]))
	case c.Operand != Text:
		return words[0], words[1:], nil
	default:
		return words[last], words[:last], nil
	}
}

// Args is the request as the words that follow "rackhand".
func Args(req plan.Request) []string {
	c := find(req)
	words, flag := c.Typed()
	words = append(words, wordsIf(c.Operand == Task || c.Operand == Cluster, req.Operand)...)
	words = append(words, wordsIf(flag != "", "--"+flag)...)
	words = append(words, selectorWords(req.Select)...)
	for _, o := range options {
		words = append(words, o.words(req)...)
	}
	if c.Operand == Text && req.Operand != "" {
		words = append(append(words, wordsIf(strings.HasPrefix(req.Operand, "-"), "--")...), req.Operand)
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
	if find(req).Operand != Text {
		short.Operand, short.From = req.Operand, req.From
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
