// Package manpage makes the man page from the commands and their help.
package manpage

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type roff struct{ strings.Builder }

// text writes lines so that none is taken for a request.
func (r *roff) text(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			r.WriteString(".PP\n")
		} else {
			r.WriteString(`\&` + RoffEscapes.Replace(line) + "\n")
		}
	}
}

func (r *roff) item(term, meaning string) {
	fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n", RoffEscapes.Replace(term))
	r.text(meaning)
}

func (r *roff) example(text string) {
	r.WriteString(".PP\n.RS 4\n.nf\n")
	r.text(text)
	r.WriteString(".fi\n.RE\n")
}

func (r *roff) flag(f *pflag.Flag) {
	value, meaning := pflag.UnquoteUsage(f)
	term := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	if f.Value.Type() == "int" && f.DefValue != "0" {
		meaning += " (default " + f.DefValue + ")"
	}
	r.item(term, meaning)
}

// command spells out the flags that are the command's own, and only names those that are in shared.
func (r *roff) command(cmd *cobra.Command, shared *pflag.FlagSet) {
	if cmd.HasSubCommands() {
		for _, child := range cmd.Commands() {
			r.command(child, shared)
		}
		return
	}
	fmt.Fprintf(r, ".SS \"%s\"\n", RoffEscapes.Replace(cmd.Parent().CommandPath()+" "+cmd.Use))
	if cmd.Long != "" {
		r.text(cmd.Long)
	} else {
		r.text(cmd.Short + ".")
	}
	r.example(cmd.Example)
	var others []string
	cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
		if same := shared.Lookup(f.Name); same != nil && same.Usage == f.Usage {
			others = append(others, "--"+f.Name)
		} else if !f.Hidden {
			r.flag(f)
		}
	})
	if len(others) > 0 {
		r.text("\nShared options: " + strings.Join(others, ", ") + ".")
	}
}

// Page writes the manual page. shared are the flags that most commands have, which it describes only once.
func Page(root *cobra.Command, shared *pflag.FlagSet, date, docs string) string {
	var r roff
	fmt.Fprintf(&r, ".TH RACKHAND 1 %q %q\n.nh\n.ad l\n", date, "rackhand "+root.Version)
	fmt.Fprintf(&r, ".SH NAME\nrackhand \\- %s\n", strings.ToLower(root.Short[:1])+root.Short[1:])
	r.WriteString(".SH SYNOPSIS\n.B rackhand\n[\\fICOMMAND\\fR] [\\fINODES\\fR] [\\fIOPTIONS\\fR]\n.SH DESCRIPTION\n")
	r.text(root.Long)
	r.example(root.Example)

	r.WriteString(".SH OPTIONS\n")
	root.PersistentFlags().VisitAll(r.flag)
	r.flag(root.Flags().Lookup("version"))
	r.WriteString(".SH SHARED OPTIONS\nEach command below lists those that it takes.\n")
	shared.VisitAll(r.flag)

	for _, group := range root.Groups() {
		fmt.Fprintf(&r, ".SH %s\n", strings.ToUpper(group.ID))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && !cmd.Hidden {
				r.command(cmd, shared)
			}
		}
	}

	r.WriteString(".SH ENVIRONMENT\n")
	r.item("RACKHAND_INVENTORY", "the inventory, unless -i names one")
	r.item("NO_COLOR", "turns colour off")
	r.item("SSH_AUTH_SOCK", "the SSH agent whose keys are tried")
	r.WriteString(".SH COMPANIONS\n")
	r.item("rackhand-lab -- rackhand", "opens the console on a simulated rack; see rackhand-lab --help")
	r.item("rackhand-build-installer FOLDER",
		"builds vmlinuz and initrd.img, the in-memory Linux that installs systems. It needs apt, but no root")
	r.item("rackhand-build-image FOLDER", "builds debian.img.zst, a system to install. It needs root")
	r.WriteString(".SH SEE ALSO\n")
	r.text("The manual is in " + docs +
		": start with README.md.\n\nrackhand completion --help says how to set up a shell.")
	return r.String()
}

// RoffEscapes keeps roff from reading text as markup, and from turning - and quotes into other characters.
var RoffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~",
	`\(ti`, "^", `\(ha`, "…", "...")
