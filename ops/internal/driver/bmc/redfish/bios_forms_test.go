package redfish

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func TestWhereABIOSChangeIsSent(t *testing.T) {
	const advertised = `"@Redfish.Settings": {"SettingsObject": {"@odata.id": "/b/SD"}},`
	for name, c := range map[string]struct {
		settings, takenAt string
		refusal           int
		wantsETag         bool
	}{
		"settings that aren't shown yet, and want an ETag": {advertised, "/b/SD", http.StatusMethodNotAllowed, true},
		"settings that are only to be read":                {advertised, "/b", http.StatusMethodNotAllowed, false},
		"settings that only the refusal names":             {"", "/b/SD", http.StatusBadRequest, false},
	} {
		var taken changes
		controller, _ := canned(t, map[string]string{
			oneSystem: `{"Bios": {"@odata.id": "/b"}}`,
			"/b":      `{` + c.settings + `"Attributes": {"Mask": 18446744073709551615}}`,
		}, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method != http.MethodPatch:
				http.NotFound(w, r)
			case r.URL.Path != c.takenAt:
				http.Error(w, `{"error": {"message": "Use /b/SD"}}`, c.refusal)
			case c.wantsETag && r.Header.Get("If-Match") != "*":
				w.WriteHeader(http.StatusPreconditionRequired)
			default:
				taken.note(r)
			}
		})
		require.NoError(t, controller.(bmc.BIOSManager).StageBIOS(t.Context(), map[string]string{"Mask": "18446744073709551614"}), name)
		require.Len(t, taken.all(), 1, name)
		assert.Contains(t, taken.all()[0], `{"Attributes":{"Mask":18446744073709551614}}`, name)
	}
}

func TestAnAttributeThatAnotherUnlocks(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, `{"RegistryEntries": {
		"Attributes": [{"AttributeName": "CStates", "ReadOnly": true}, {"AttributeName": "Tag", "ReadOnly": true, "Immutable": true}],
		"Dependencies": [{"Dependency": {"MapToAttribute": "CStates", "MapToProperty": "ReadOnly", "MapFrom": [{"MapFromAttribute": "Profile"}]}}]}}`)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	for _, maker := range []string{"HPE", "Dell Inc."} {
		b := &biosState{
			system: &system{Manufacturer: maker}, registry: parseRegistry(zipped.Bytes()),
			current: &biosDocument{Attributes: map[string]attribute{
				"Profile": {textValue, "Fast"}, "CStates": {textValue, "Off"}, "Tag": {textValue, "T"},
			}},
		}
		later, err := b.check(map[string]string{"Profile": "Custom", "CStates": "On"})
		require.NoError(t, err)
		assert.Equal(t, []string{"CStates"}, later)
		_, err = b.check(map[string]string{"Tag": "U"})
		requireFault(t, err, fault.Permanent, "Tag is read-only")
		_, err = b.check(map[string]string{"Profile": "Fast", "CStates": "On"})
		assert.Equal(t, maker == "HPE", err != nil, "a Dell is left to refuse: %v", err)
	}
}
