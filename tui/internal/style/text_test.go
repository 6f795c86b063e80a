package style

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestWrapKeepsNamesAndFlagsWhole(t *testing.T) {
	assert.Equal(t, []string{"then pass", "--skip-failed"}, Wrap("then pass --skip-failed", 18))
	assert.Equal(t, []string{"rack-a1,", "rack-b2"}, Wrap("rack-a1,rack-b2", 13))
}

func TestWrapFitsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab ,-é長\x1b\n"))).Draw(t, "text")
		width := rapid.IntRange(2, 30).Draw(t, "width")
		lines := Wrap(text, width)
		for _, line := range lines {
			assert.LessOrEqual(t, Width(line), width)
		}
		assert.Equal(t, strings.ReplaceAll(fleet.Clean(text), " ", ""), strings.ReplaceAll(strings.Join(lines, ""), " ", ""))
	})
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 59 * time.Second: "59s", 65 * time.Second: "1m05s", 125 * time.Minute: "2h05m",
	} {
		assert.Equal(t, want, Duration(d))
	}
}
