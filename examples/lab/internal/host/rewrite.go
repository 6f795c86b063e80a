package host

import (
	"errors"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// The interpreter knows nothing of simulated processes, so they ride in hidden shell variables,
// which subshells inherit as they should.
const (
	hidden   = "__lab_"
	varPID   = hidden + "pid"   // the process that runs this code
	varShell = hidden + "shell" // $$
	varLast  = hidden + "last"  // $!
	varUmask = hidden + "umask"
	varLimit = hidden + "limit" // ulimit -f
)

// background is what `COMMAND &` becomes. The process exists before the statement returns.
const background = `{
	__lab_fork KIND
	{
		__lab_pid=$__lab_last
		case $- in *e*) __lab_errexit=-e ;; *) __lab_errexit=+e ;; esac
		set +e
		(set $__lab_errexit; COMMAND) </dev/null
		__lab_exit $?
	} &
}`

// parse reads a script, and rewrites the parts with which the interpreter would reach the real machine.
func parse(script string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	var jobs []*syntax.Stmt
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ProcSubst:
			err = errors.New("sh has no process substitution")
		case *syntax.ParamExp:
			if node.Param != nil {
				if name, ok := map[string]string{"$": varShell, "!": varLast}[node.Param.Value]; ok {
					node.Param.Value, node.Short = name, false
				}
			}
		case *syntax.Assign:
			unescape(node.Value)
		case *syntax.Redirect:
			if node.Op != syntax.Hdoc && node.Op != syntax.DashHdoc {
				unescape(node.Word)
			}
		case *syntax.Word:
			hideUsers(node)
		case *syntax.Stmt:
			if node.Background || node.Disown {
				jobs = append(jobs, node)
			}
		}
		return true
	})
	for _, job := range jobs {
		*job = *asProcess(*job)
	}
	return file, err
}

// unescape turns backslashes into quotes, since the interpreter leaves them in words that it doesn't split.
func unescape(word *syntax.Word) {
	if word == nil {
		return
	}
	var parts []syntax.WordPart
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			for {
				before, after, _ := strings.Cut(lit.Value, `\`)
				if after == "" {
					break
				}
				_, size := utf8.DecodeRuneInString(after)
				var quoted syntax.WordPart = &syntax.SglQuoted{Value: after[:size]}
				if after[0] == '\'' {
					quoted = &syntax.DblQuoted{Parts: []syntax.WordPart{&syntax.Lit{Value: "'"}}}
				}
				parts, lit.Value = append(parts, &syntax.Lit{Value: before}, quoted), after[size:]
			}
		}
		parts = append(parts, part)
	}
	word.Parts = parts
}

// hideUsers keeps ~NAME from being looked up in the real machine's passwd.
func hideUsers(word *syntax.Word) {
	if len(word.Parts) == 0 {
		return
	}
	if lit, ok := word.Parts[0].(*syntax.Lit); ok && strings.HasPrefix(lit.Value, "~") {
		switch user, _, _ := strings.Cut(lit.Value[1:], "/"); user {
		case "":
		case "root":
			lit.Value = "/" + lit.Value[1:]
		default:
			lit.Value = lit.Value[1:]
			word.Parts = append([]syntax.WordPart{&syntax.SglQuoted{Value: "~"}}, word.Parts...)
		}
	}
}

func asProcess(job syntax.Stmt) *syntax.Stmt {
	job.Background, job.Disown = false, false
	last := job.Cmd
	if pipe, ok := last.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
		last = pipe.Y.Cmd
	}
	kind := "compound"
	if _, ok := last.(*syntax.CallExpr); ok {
		kind = "simple"
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.Replace(background, "KIND", kind, 1)), "")
	if err != nil {
		panic(err)
	}
	var slot *syntax.Subshell
	syntax.Walk(file, func(node syntax.Node) bool {
		if subshell, ok := node.(*syntax.Subshell); ok {
			slot = subshell
		}
		return true
	})
	slot.Stmts[1] = &job
	return file.Stmts[0]
}

// rewrite is parse for text that the interpreter will parse itself, as eval's.
func rewrite(script string) (string, error) {
	file, err := parse(script)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = syntax.NewPrinter().Print(&text, file)
	return text.String(), err
}
