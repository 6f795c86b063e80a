//go:build recordings

package redfish

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// advertising finds the document that has an action with that target.
func (m recorded) advertising(action, target string) (path string, found value) {
	for path := range m.raw {
		if a := m.doc(path).at("Actions", action); pathKey(a.at("target").text) == target {
			return path, a
		}
	}
	return "", value{}
}

func TestRecordedBMCRestarts(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		restarter := m.bmc.(bmc.Restarter)
		assert.True(t, restarter.Answers(t.Context()))
		_, writes := m.during("", func() { require.NoError(t, restarter.Restart(t.Context())) })
		require.Len(t, writes, 1)
		manager, reset := m.advertising("#Manager.Reset", writes[0].path)
		require.NotEmpty(t, manager, writes[0].path)
		assert.NotContains(t, manager, "hgx", "that is the GPU board's")
		allowed := reset.at("ResetType@Redfish.AllowableValues").texts()
		for _, p := range m.doc(reset.at("@Redfish.ActionInfo").text).at("Parameters").items {
			allowed = append(allowed, p.at("AllowableValues").texts()...)
		}
		want := "GracefulRestart"
		if len(allowed) > 0 && !slices.Contains(allowed, want) {
			want = "ForceRestart"
			assert.Contains(t, allowed, want)
		}
		assert.Equal(t, "POST "+want, writes[0].method+" "+writes[0].body.at("ResetType").text)
	})
}

func TestRecordedLogsAreClearedWhereTheyAreRead(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		clearing, err := m.bmc.(bmc.LogClearer).PrepareClear(t.Context())
		if want, known := judged[m.name]; err != nil && (!known || want.log == "") {
			assert.ErrorContains(t, err, "log")
			return
		}
		require.NoError(t, err)
		_, writes := m.during("", func() { require.NoError(t, clearing.Clear(t.Context())) })
		require.Len(t, writes, 1)
		log, _ := m.advertising("#LogService.ClearLog", writes[0].path)
		assert.True(t, log != "" && strings.HasSuffix(log, judged[m.name].log), writes[0].path)
	})
}
