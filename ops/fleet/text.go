package fleet

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rackhand/rackhand/internal/lazy"
)

// escapes matches CSI sequences, string sequences (OSC, DCS and their kin) and short escapes.
var escapes = lazy.Regexp(
	`(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]?|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?`)

// Clean makes outside text safe to draw: one line of valid UTF-8 with no control sequences.
func Clean(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || unsafeRune(r) }) {
		return text
	}
	text = strings.ToValidUTF8(text, "?")
	if strings.ContainsAny(text, "\x1b\u009b") {
		text = escapes().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t', r == '\n':
			return ' '
		case unsafeRune(r):
			return -1
		}
		return r
	}, text)
}

func unsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Fold writes names as ranges, in a form that commands accept: "cp1,w[01-03,07]".
func Fold(names []string) string {
	var prefixes []string
	numbers := map[string][]string{}
	var parts []string
	at := map[string]int{}
	for _, name := range names {
		prefix := strings.TrimRight(name, "0123456789")
		digits := name[len(prefix):]
		if digits == "" || len(digits) > 9 {
			parts = append(parts, name)
			continue
		}
		if numbers[prefix] == nil {
			prefixes = append(prefixes, prefix)
			at[prefix] = len(parts)
			parts = append(parts, "")
		}
		numbers[prefix] = append(numbers[prefix], digits)
	}
	for _, prefix := range prefixes {
		parts[at[prefix]] = prefix + foldNumbers(numbers[prefix])
	}
	return strings.Join(parts, ",")
}

func foldNumbers(numbers []string) string {
	if len(numbers) == 1 {
		return numbers[0]
	}
	var spans []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == successor(numbers[last]) {
			last++
		}
		span := numbers[first]
		if last > first {
			span += "-" + numbers[last]
		}
		spans = append(spans, span)
		first = last + 1
	}
	return "[" + strings.Join(spans, ",") + "]"
}

// successor keeps the zeros that pad a number.
func successor(digits string) string {
	n, _ := strconv.Atoi(digits)
	next := strconv.Itoa(n + 1)
	return strings.Repeat("0", max(0, len(digits)-len(next))) + next
}
