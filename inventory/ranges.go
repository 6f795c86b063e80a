package inventory

import (
	"fmt"
	"sort"
	"strconv"
	"strings"
	"unicode"
)

// A pattern is text that may hold ranges, such as r[1-2]w[01-08,12]. It is counted without being expanded.
type pattern struct {
	text   string
	line   int
	count  int // how many values it stands for; zero if it is unset or was refused
	ranges []numbers
	tail   string // what follows the last range
}

// numbers is one pair of brackets.
type numbers struct {
	before string
	spans  []span
	base   int
	count  int
}

type span struct {
	first  uint64
	offset int // how many numbers come before it in its brackets
	width  int
}

const maxRanges = 8

// parsePattern leaves the brackets of an IPv6 address alone.
func parsePattern(text string) (pattern, *valueError) {
	p := pattern{text: text, count: 1}
	done, literal := 0, 0
	for i := 0; ; {
		open := strings.IndexByte(text[i:], '[')
		if open < 0 {
			break
		}
		open += i
		i = open + 1
		length := strings.IndexAny(text[i:], "[]")
		if length < 0 {
			return pattern{}, &valueError{"has a [ that isn't closed", "write a range as w[01-08,12]"}
		}
		inner, closed := text[i:i+length], text[i+length] == ']'
		if strings.Count(inner, ":") > 1 || !closed {
			continue
		}
		// Only MAC and IPv6 addresses count in hex.
		r, f := parseNumbers(inner, strings.Count(text, ":") > 1)
		if f != nil {
			return pattern{}, f
		}
		if r.count > maxNodes/p.count {
			return pattern{}, tooMany()
		}
		r.before = text[done:open]
		literal += len(r.before)
		p.ranges, p.count = append(p.ranges, r), p.count*r.count
		i += length + 1
		done = i
		if len(p.ranges) > maxRanges {
			return pattern{}, valueErrorf("use fewer", "has more than %d ranges", maxRanges)
		}
	}
	p.tail = text[done:]
	if literal+len(p.tail) > 2*maxNameLength {
		return pattern{}, &valueError{"is too long", "shorten it"}
	}
	return p, nil
}

func tooMany() *valueError {
	return valueErrorf("use a smaller range", "stands for more than %d nodes", maxNodes)
}

func parseNumbers(inner string, mayBeHex bool) (numbers, *valueError) {
	const maxDigits = 18
	r := numbers{base: 10}
	if mayBeHex && strings.ContainsAny(inner, "abcdefABCDEF") {
		r.base = 16
	}
	for part := range strings.SplitSeq(inner, ",") {
		from, to, isSpan := strings.Cut(part, "-")
		if !isSpan {
			to = from
		}
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		first, err1 := strconv.ParseUint(from, r.base, 64)
		last, err2 := strconv.ParseUint(to, r.base, 64)
		switch {
		case err1 != nil || err2 != nil || len(from) > maxDigits:
			return r, &valueError{"has a bad range", "write numbers and spans, as in w[01-08,12]"}
		case last < first:
			return r, &valueError{"has a range that runs backwards", "put the lower number first"}
		case len(to) > 1 && to[0] == '0' && len(to) != len(from):
			return r, &valueError{"has a range with uneven zeros", "pad both ends alike, as in [01-08]"}
		case last-first >= uint64(maxNodes-r.count):
			return r, tooMany()
		}
		r.spans = append(r.spans, span{first, r.count, len(from)})
		r.count += int(last-first) + 1
	}
	return r, nil
}

// at returns the i'th value. The last range turns fastest, and a pattern of one value always gives that.
func (p *pattern) at(i int) string {
	if len(p.ranges) == 0 {
		return p.text
	}
	var b strings.Builder
	stride := p.count
	for _, r := range p.ranges {
		stride /= r.count
		index := i / stride % r.count
		s := r.spans[sort.Search(len(r.spans), func(j int) bool { return r.spans[j].offset > index })-1]
		digits := strconv.FormatUint(s.first+uint64(index-s.offset), r.base)
		b.WriteString(r.before)
		b.WriteString(strings.Repeat("0", max(s.width-len(digits), 0)))
		b.WriteString(digits)
	}
	b.WriteString(p.tail)
	return b.String()
}

// Expand turns names and ranges, such as "cp1 w[01-08,12]", into names: in order, and each once.
// Commas and spaces separate them.
func Expand(args ...string) ([]string, error) {
	var names []string
	seen, made := map[string]bool{}, 0
	for _, arg := range args {
		for _, term := range splitTerms(arg) {
			p, f := parsePattern(term)
			if f == nil {
				f = checkName(p.at(0))
			}
			if f != nil {
				return nil, fmt.Errorf("%s %s; %s", quote(term), f.what, f.fix)
			}
			for i := range p.count {
				if name := p.at(i); !seen[name] {
					seen[name] = true
					names = append(names, name)
				}
			}
			made += p.count
			if len(names) > maxNodes || made > 4*maxNodes {
				return nil, fmt.Errorf("the names stand for more than %d nodes; use smaller ranges", maxNodes)
			}
		}
	}
	return names, nil
}

// splitTerms splits at commas and spaces that aren't inside brackets.
func splitTerms(text string) []string {
	var terms []string
	start, inside := 0, false
	for i, r := range text + " " {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case i == len(text) || !inside && (r == ',' || unicode.IsSpace(r)):
			if i > start {
				terms = append(terms, text[start:i])
			}
			start = i + len(string(r))
		}
	}
	return terms
}
