package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops/fleet"
)

func TestASlowReaderLosesOnlyOutput(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	report := &reporter{printer: &printer{out: output.NewStream(w), err: output.NewStream(w)}}
	for range 20 {
		report.event(fleet.Event{Type: fleet.Output, Node: "w1", Text: strings.Repeat("x", output.MaxBacklog/16)})
	}
	report.event(fleet.Event{Type: fleet.StepFailed, Node: "w1", Text: "exit status 7"})
	go func() {
		report.spool.Drain()
		w.Close()
	}()
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Regexp(t, `4 lines of output left out.*\n.*w1: FAILED: exit status 7\n$`, string(text[len(text)-200:]))
}
