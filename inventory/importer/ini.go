package importer

import (
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

var (
	iniSection = lazy.Regexp(`^\[([^\s:\]"'{,]+)(?::(\w+))?\]\s*(?:[#;].*)?$`)
	// iniHost is a host with variables, or with none if its name is the whole line.
	iniHost   = lazy.Regexp(`^\w[\w.:\[\]-]*[\w\]](\s+\w+=.*|\s+#.*)?$|^\w\s+\w+=`)
	iniQuoted = lazy.Regexp(`^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*(?:#.*)?$`)
	iniRemark = lazy.Regexp(`^([1-9]\d*|True|False)\s+#`)
	varName   = lazy.Regexp(`^[\pL_][\pL\d_.-]*$`)
)

func isINIComment(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }

// looksLikeINI wants a section or a variable after nothing but hosts, so that any list of words doesn't pass.
func looksLikeINI(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case isINIComment(line):
		case iniSection().MatchString(line):
			return true
		case !iniHost().MatchString(line):
			return false
		case strings.Contains(line, "="):
			return true
		}
	}
	return false
}

func (c *ansibleReader) readINI(file, text string) {
	c.noteVarFolders(file)
	at, section := place{file: file}, "hosts"
	group := c.group(at, "ungrouped")
	for line := range strings.Lines(text) {
		at.line++
		line = strings.TrimSpace(line)
		if isINIComment(line) {
			continue
		}
		if !c.countValues(at, 4+len(line)/4) {
			return
		}
		if m := iniSection().FindStringSubmatch(line); m != nil {
			group, section = c.group(at, m[1]), m[2]
			if section != "" && section != "hosts" && section != "vars" && section != "children" {
				c.fail(at, "write [GROUP], [GROUP:vars] or [GROUP:children]", "the section is of an unknown kind")
			}
			continue
		}
		switch section {
		case "vars":
			if name, v := c.assignment(at, line); v != nil {
				if !iniQuoted().MatchString(strings.TrimSpace(line[strings.Index(line, "=")+1:])) {
					dropComment(v)
				}
				group.setVar(name, v)
			}
		case "children":
			name, _, _ := strings.Cut(line, "#")
			child := c.group(at, strings.TrimSpace(name))
			child.parents = append(child.parents, group)
		default:
			c.readHostLine(at, line, group)
		}
	}
}

// dropComment is for a group's unquoted variable. Ansible sees a comment only after a Python value,
// and keeps it in other text.
func dropComment(v *value) {
	if m := iniRemark().FindStringSubmatch(v.text); m != nil {
		v.text = m[1]
	} else if strings.Contains(v.text, " #") || strings.Contains(v.text, "\t#") {
		v.opaque = "has a remark that Ansible would take for part of it"
	}
}

func (c *ansibleReader) readHostLine(at place, line string, group *member) {
	words, cut, closed := shellWords(line)
	switch {
	case !closed:
		c.fail(at, "close it", "a quote isn't closed")
		return
	case len(words) == 0 || words[0] == "" || strings.Contains(words[0], "="):
		c.fail(at, "start the line with the host, or move it under [GROUP:vars]", "a line has no host")
		return
	}
	vars := &value{place: at, kind: mapping}
	for i, word := range words[1:] {
		name, v := c.assignment(at, word)
		if v == nil {
			return
		}
		if cut && i == len(words)-2 {
			v.text, v.opaque = "#", "is cut short by an unquoted #"
		}
		vars.keys, vars.items = append(vars.keys, name), append(vars.items, v)
	}
	markTemplates(vars)
	c.addHosts(at, words[0], group, vars)
}

// assignment reads NAME=VALUE. Ansible takes a quoted value as Python would.
func (c *ansibleReader) assignment(at place, text string) (string, *value) {
	name, text, ok := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !ok || !varName().MatchString(name) {
		c.fail(at, "write NAME=VALUE, and quote a value that holds a space", "a variable is malformed")
		return "", nil
	}
	v := &value{place: at, text: strings.TrimSpace(text)}
	if m := iniQuoted().FindStringSubmatch(v.text); m != nil {
		v.text = m[1] + m[2]
		if strings.Contains(v.text, `\`) {
			v.opaque = "has Python's escapes"
		}
	}
	return name, v
}

// shellWords splits as Python's shlex does: nothing is expanded. cut says that a comment began inside a word.
func shellWords(line string) (words []string, cut, closed bool) {
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		switch ch := line[i]; {
		case ch == '\\' && i+1 < len(line) && (quote == 0 || quote == '"' && (line[i+1] == '"' || line[i+1] == '\\')):
			i++
			word.WriteByte(line[i])
			inWord = true
		case quote != 0 && ch == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(ch)
		case ch == '"' || ch == '\'':
			quote, inWord = ch, true
		case ch == '#':
			cut, i = inWord, len(line)
		case ch != ' ' && ch != '\t':
			word.WriteByte(ch)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, cut, quote == 0
}
