package tui

import (
	"iter"
	"slices"
	"strings"
)

// keptLines bounds the palette's history. It is never written to a file, since a command may hold a secret.
const keptLines = 200

// typedLines is what has been chosen in the palette, oldest first and each line once.
type typedLines []string

func (h *typedLines) add(line string) {
	*h = append(slices.DeleteFunc(*h, func(old string) bool { return old == line }), line)
	*h = (*h)[max(len(*h)-keptLines, 0):]
}

// A recall walks through the earlier lines that begin with what had been typed.
type recall struct {
	typed string
	// back is how many lines back it is, and 0 at what had been typed.
	back int
}

// step goes that many lines further back, as far as it can, and returns the line there.
func (r *recall) step(h typedLines, current string, by int) string {
	if r.back == 0 {
		r.typed = current
	}
	lines := slices.DeleteFunc(slices.Clone(h), func(line string) bool { return !strings.HasPrefix(line, r.typed) })
	lines = append(lines, r.typed)
	r.back = min(max(r.back+by, 0), len(lines)-1)
	return lines[len(lines)-1-r.back]
}

// A completion is the words that could end a line.
type completion struct {
	begun string
	words []string
}

// completeWord takes the last word of the text, which a space or a comma begins.
func completeWord(text string, all iter.Seq[string]) completion {
	c := completion{begun: text[strings.LastIndexAny(text, " ,")+1:]}
	for word := range all {
		if strings.HasPrefix(word, c.begun) {
			c.words = append(c.words, word)
		}
	}
	return c
}

// addition is what all the words have next.
func (c completion) addition() string {
	if len(c.words) == 0 {
		return ""
	}
	shared := c.words[0]
	for _, word := range c.words {
		for !strings.HasPrefix(word, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	return shared[len(c.begun):]
}
