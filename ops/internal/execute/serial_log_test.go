package execute

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// transcribe sends a byte at a time, since a packet may end anywhere.
func transcribe(shown string) (lines []string) {
	t := &transcript{sanitize: fleet.Clean, log: func(line string) { lines = append(lines, line) }}
	for i := range len(shown) {
		_, _ = t.Write([]byte{shown[i]})
	}
	t.close()
	_, _ = t.Write([]byte("too late\n"))
	return lines
}

func TestAScreenBecomesPlainLines(t *testing.T) {
	for shown, want := range map[string]string{
		"one\r\n\r\ntwo\r\r\nlogin: ":                              "one|two|login:",
		"[  \x1b[0;32mOK\x1b[0m  ] Started\r\n":                    "[  OK  ] Started",
		"\x1b[2J\x1b[01;01HBIOS\x1b[01;60Hv2\x1b[02;01HPress F1":   "BIOS v2|Press F1",
		"10%\r50%\r100%\r\n":                                       "100%",
		"wait -\b\\\b|\bok\n":                                      "wait ok",
		"http://192.0.2.1/ddp5d5vaodswjgaongpfacna5n/kernel... ok": "http://192.0.2.1/[secret]/kernel... ok",
		"same\nsame\nsame\n":                                       "same",
		"\x1b]0;title\x07a\x1b]52;c;ZXZpbA==\x1b\\b\x1bc\x1b(Bc\n": "abc",
		"né\xff\x00\x07\u202e\n":                                   "né?",
		"\x1b]never ends\nnext\n":                                  "next",
		strings.Repeat("x", 1e5):                                   strings.Repeat("x", lineRunes-1) + "…",
	} {
		assert.Equal(t, want, strings.Join(transcribe(shown), "|"), "%.80q", shown)
	}
}

func TestAFloodKeepsItsStartAndItsLastScreen(t *testing.T) {
	var flood strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&flood, "line %d\r\n", i+1)
	}
	lines := transcribe(flood.String())
	require.Len(t, lines, loggedLines+1+screenRows)
	assert.Equal(t, []string{"line 1500", "[3475 lines left out]", "line 4976"}, lines[loggedLines-1:][:3])
	assert.Equal(t, "line 5000", lines[len(lines)-1])
}
