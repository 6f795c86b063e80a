//go:build recordings

package redfish

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// recordedDrives has the drive that should be taken, and the boot target that leads to it. The other BMCs list none.
var recordedDrives = map[string]struct{ path, target string }{
	"dell-r750-idrac9-7.10":   {"/systems/system.embedded.1/virtualmedia/1", "Cd"},
	"gigabyte-h262":           {"/managers/self/virtualmedia/cd1", "Cd"},
	"hpe-dl360-ilo5-3.11":     {"/managers/1/virtualmedia/2", "Cd"}, // its floppy drive is in use
	"hpe-dl360-ilo7":          {"/managers/1/virtualmedia/2", "Cd"},
	"hpe-dl380a-ilo6":         {"/managers/1/virtualmedia/2", "Cd"},
	"hpe-dl385-ilo5-2.72":     {"/managers/1/virtualmedia/2", "Cd"},
	"lenovo-sr670v2-xcc-2.83": {"/systems/1/virtualmedia/ext1", "Cd"},
	"nvidia-gb200":            {"/managers/bmc_0/virtualmedia/usb2", "Cd"},
	"supermicro-x13":          {"/managers/1/virtualmedia/virtualmedia1", "UsbCd"},
}

// showInserted edits the recording, which no write changes.
func (m recorded) showInserted(t *testing.T, path, url string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(m.raw[path], &fields))
	fields["Inserted"], fields["Image"] = json.RawMessage("true"), json.RawMessage(`"`+url+`"`)
	m.raw[path], _ = json.Marshal(fields)
}

func TestRecordedVirtualMedia(t *testing.T) {
	const url = "http://192.0.2.1:8084/token/ours.iso"
	eachRecording(t, func(t *testing.T, m recorded) {
		m.node.Timeouts.Power = time.Millisecond // nothing will ever show as done
		drive := testNetwork(t).Controller(m.node).(bmc.MediaDrive)
		want, has := recordedDrives[m.name]
		_, writes := m.during("", func() {
			if err := drive.CheckMedia(t.Context(), ""); has {
				require.NoError(t, err)
			} else if _, known := judged[m.name]; known {
				require.ErrorContains(t, err, "no virtual CD drive")
			}
		})
		require.Empty(t, writes)
		if !has {
			return
		}
		path := "/redfish/v1" + want.path
		// A drive is sent the action that it advertises, and otherwise a PATCH.
		requireForm := func(writes []write, action string, parameters ...string) {
			require.Len(t, writes, 1)
			form := "POST " + pathKey(m.doc(path).at("Actions", action, "target").text)
			if form == "POST "+pathKey("") {
				form, parameters = "PATCH "+path, []string{"Image", "Inserted"}
			}
			assert.Equal(t, form, writes[0].method+" "+writes[0].path)
			assert.NotNil(t, writes[0].body.fields)
			assert.ElementsMatch(t, parameters, slices.Collect(maps.Keys(writes[0].body.fields)))
		}

		_, writes = m.during("", func() {
			require.ErrorContains(t, drive.InsertMedia(t.Context(), url), "hasn't done so")
		})
		requireForm(writes, "#VirtualMedia.InsertMedia", "Image")
		assert.Equal(t, url, writes[0].body.at("Image").text)

		_, writes = m.during("", func() { require.NoError(t, m.bmc.SetBoot(t.Context(), bmc.CD)) })
		require.Len(t, writes, 1)
		assert.Equal(t, want.target, writes[0].body.at("Boot", "BootSourceOverrideTarget").text)

		m.showInserted(t, path, url)
		require.ErrorContains(t, drive.CheckMedia(t.Context(), ""), "somebody else's media")
		_, writes = m.during("", func() {
			require.ErrorContains(t, drive.EjectMedia(t.Context(), "ours.iso"), "hasn't done so")
		})
		requireForm(writes, "#VirtualMedia.EjectMedia")
	})
}
