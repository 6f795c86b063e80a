package inventory

import (
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gopkg.in/yaml.v3"
)

// scalar reads a value from its text as written, whatever type YAML would give it.
func scalar[V any](parse func(d *decoder, text string) (V, *valueError)) reader[V] {
	return func(d *decoder, n *yaml.Node, into *V) {
		if !d.expect(n, yaml.ScalarNode, `quote it if it starts with [ or {, or holds ": "`) {
			return
		}
		if v, f := parse(d, n.Value); f != nil {
			d.reject(n.Line, n.Value, f)
		} else {
			*into = v
		}
	}
}

// checked reads text that passes check.
func checked(check func(string) *valueError) reader[string] {
	return scalar(func(_ *decoder, text string) (string, *valueError) { return text, check(text) })
}

var (
	oneLine = checked(checkLine)
	word    = checked(checkName)
	port    = number(1, math.MaxUint16)
)

// hasControl also finds the characters that reorder or break a line on a terminal.
func hasControl(text string) bool { return strings.ContainsFunc(text, isControl) }

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func checkLine(text string) *valueError {
	if hasControl(text) {
		return &valueError{"holds a control character", "use printable text on one line"}
	}
	return nil
}

func checkFilled(text string) *valueError {
	if strings.TrimSpace(text) == "" {
		return &valueError{"is empty", "give it a value, or remove the key"}
	}
	return checkLine(text)
}

const maxNameLength = 253

// checkName keeps names safe as arguments, file names and selector terms.
func checkName(name string) *valueError {
	const fix = `use letters, digits, ".", "_" and "-", and start with a letter or digit`
	switch {
	case name == "":
		return &valueError{"is empty", fix}
	case len(name) > maxNameLength:
		return valueErrorf("shorten it", "is longer than %d bytes", maxNameLength)
	case name[0] == '-' || name[0] == '.':
		return valueErrorf(fix, "starts with %q", name[:1])
	}
	for _, r := range name {
		if isControl(r) {
			return &valueError{"holds a control character", fix}
		}
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '_' && r != '-' {
			return valueErrorf(fix, "holds %q", string(r))
		}
	}
	return nil
}

// command reads a shell command. It is never shown, as it may hold a password.
func command(d *decoder, n *yaml.Node, into *string) {
	switch {
	case !d.expect(n, yaml.ScalarNode, `write one shell command, in quotes if it starts with [ or {, or holds ": "`):
	case strings.TrimSpace(n.Value) == "":
		d.report(n.Line, "write a shell command, or remove the key", "%s is empty", d.key)
	case strings.ContainsRune(n.Value, 0):
		d.report(n.Line, "remove it", "%s holds a NUL character", d.key)
	default:
		*into = n.Value
	}
}

func choice[V ~string](choices ...V) reader[V] {
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = string(c)
	}
	return withSchema(func() *schema {
		return wordsSchema(words...)
	}, scalar(func(d *decoder, text string) (V, *valueError) {
		if !slices.Contains(words, text) {
			return "", &valueError{"is unknown", d.speller.fix(text, slices.Values(words), "use "+oneOf(words))}
		}
		return V(text), nil
	}))
}

// either reads one of two words, as false or true.
func either(no, yes string) reader[bool] {
	read := choice(no, yes)
	return func(d *decoder, n *yaml.Node, into *bool) {
		var text string
		read(d, n, &text)
		*into = text == yes
	}
}

var boolean = withSchema(booleanSchema, scalar(func(_ *decoder, text string) (bool, *valueError) {
	return parseBool(text)
}))

func parseBool(text string) (bool, *valueError) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, &valueError{"is neither true nor false", "use true or false"}
}

func number(least, most int) reader[int] {
	return withSchema(func() *schema {
		return numberSchema(least, most)
	}, scalar(func(_ *decoder, text string) (int, *valueError) {
		v, err := strconv.Atoi(text)
		if err != nil || v < least || v > most {
			return 0, &valueError{"is not valid", fmt.Sprintf("use a whole number from %d to %d", least, most)}
		}
		return v, nil
	}))
}

func parseDuration(text string) (time.Duration, *valueError) {
	v, err := time.ParseDuration(text)
	if err != nil || v < 0 {
		return 0, &valueError{"is not a duration", "use a number with a unit, such as 30s, 5m or 1h30m"}
	}
	return v, nil
}

var duration = withSchema(durationSchema, scalar(func(_ *decoder, text string) (time.Duration, *valueError) {
	return parseDuration(text)
}))

var timeout = withSchema(durationSchema, scalar(func(_ *decoder, text string) (time.Duration, *valueError) {
	v, f := parseDuration(text)
	if f == nil && v == 0 {
		f = &valueError{"leaves no time", "use a duration above zero, such as 30s"}
	}
	return v, f
}))

var sizeUnits = map[string]float64{
	"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// size wants a unit, since a bare 4 or 4096 is never meant as bytes.
var size = scalar(func(_ *decoder, text string) (int64, *valueError) {
	unit := strings.TrimLeft(text, "0123456789.")
	v, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	scale := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || scale == 0 || v*scale >= 1<<62 {
		return 0, &valueError{"is not a size", "use a number with a unit, such as 512MiB or 4GiB"}
	}
	return int64(v * scale), nil
})

var fileMode = scalar(func(_ *decoder, text string) (fs.FileMode, *valueError) {
	v, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return 0, &valueError{"is not a file mode", "use octal digits, such as 0644"}
	}
	return fs.FileMode(v), nil
})

var localPath = scalar((*decoder).absolute)

// absolute resolves a path on this machine.
func (d *decoder) absolute(path string) (string, *valueError) {
	if f := checkFilled(path); f != nil {
		return "", f
	}
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case path[0] != '~':
		return filepath.Join(d.dir, path), nil
	case path != "~" && path[1] != '/':
		return "", &valueError{"names another user's home", "write the full path"}
	case d.home == "":
		return "", &valueError{"needs a home folder, and there is none", "set HOME, or write the full path"}
	}
	return filepath.Join(d.home, path[1:]), nil
}

var remotePath = scalar(func(_ *decoder, text string) (string, *valueError) { return onNode(text) })

// onNode checks a path on a node. No shell expands it there, but a relative one starts at the login's home.
func onNode(path string) (string, *valueError) {
	if f := checkFilled(path); f != nil {
		return "", f
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = strings.TrimLeft(rest, "/")
	}
	switch clean := filepath.Clean(path); {
	case clean == "/" || clean == "." || clean == "~" || filepath.Base(clean) == "..":
		return "", &valueError{"is the root, the home or a folder above it", "name something inside it"}
	case path[0] == '~' || path[0] == '-':
		return "", valueErrorf("write the full path", "starts with %q", path[:1])
	}
	return path, nil
}
