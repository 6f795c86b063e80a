package inventory

import (
	"fmt"
	"iter"
	"strings"
)

// A suggester finds the word that was probably meant. It stops looking after a fixed effort,
// so that many mistakes among many names don't take quadratic time.
type suggester struct{ effort int }

const (
	maxSpellingEffort = 1_000_000
	maxSpelledLength  = 64
)

// nearest returns the known word closest to word, or "" if none is close.
func (s *suggester) nearest(word string, known iter.Seq[string]) string {
	word = strings.ToLower(word)
	best, bestDistance := "", min(max(len(word)/3, 1), 3)
	for candidate := range known {
		s.effort++
		if s.effort > maxSpellingEffort || len(word) > maxSpelledLength {
			return ""
		}
		if len(candidate) > maxSpelledLength || max(len(word)-len(candidate), len(candidate)-len(word)) > bestDistance {
			continue
		}
		d := distance(word, strings.ToLower(candidate))
		if d < bestDistance || d == bestDistance && (best == "" || candidate < best) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// fix is a "did you mean", or else the fallback.
func (s *suggester) fix(word string, known iter.Seq[string], fallback string) string {
	if near := s.nearest(word, known); near != "" {
		return didYouMean(near)
	}
	return fallback
}

func didYouMean(word string) string { return fmt.Sprintf("did you mean %q?", word) }

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, last, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := last[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
