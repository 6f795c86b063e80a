//go:build linux

package redfish

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func serveImage(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("an image"))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/token/ours.iso"
}

func TestMediaOnEveryKindOfBMC(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{
		"old", "media-dell", "media-dvd", "media-first-fails", "media-lazy", "media-lost-reply", "media-patch",
		"media-protocol", "media-supermicro",
	} {
		t.Run(quirk, func(t *testing.T) {
			rack, node := faulty(t, "redfish-"+quirk)
			c, url := testNetwork(t).Controller(node), serveImage(t)
			drive := c.(bmc.MediaDrive)
			for range 2 { // the second insert follows an eject
				require.NoError(t, drive.CheckMedia(t.Context(), ""))
				require.NoError(t, drive.InsertMedia(t.Context(), url))
				require.NoError(t, drive.CheckMedia(t.Context(), "ours.iso"))
				require.NoError(t, c.SetBoot(t.Context(), bmc.CD))
				device, _ := rack.TakeBoot("n")
				assert.Equal(t, "cd", device)

				require.NoError(t, drive.EjectMedia(t.Context(), "another.iso"))
				assert.Equal(t, []string{url}, rack.Media("n"))
				require.NoError(t, drive.EjectMedia(t.Context(), "ours.iso"))
				assert.Empty(t, rack.Media("n"))
			}
			require.NoError(t, drive.EjectMedia(t.Context(), "ours.iso"))
		})
	}
}

func TestMediaThatCannotWorkIsFoundOutByReading(t *testing.T) {
	t.Parallel()
	for quirk, says := range map[string]string{
		"none":     "no virtual CD drive",
		"dell-old": "firmware 5.10.50.00, which ignores",
		"foreign":  "somebody else's media in its drive 3: firmware.iso from 192.0.2.9.",
	} {
		t.Run(quirk, func(t *testing.T) {
			_, node := faulty(t, "redfish-media-"+quirk)
			drive := testNetwork(t).Controller(node).(bmc.MediaDrive)
			requireFault(t, drive.CheckMedia(t.Context(), "ours.iso"), fault.Permanent, says)
		})
	}
}

func TestAnInsertThatFailsSaysWhy(t *testing.T) {
	t.Parallel()
	for quirk, says := range map[string]string{
		"foreign":  "somebody else's media",
		"ignored":  "was told to insert the media, and hasn't done so",
		"licence":  "needs a licence for virtual media: HTTP 403 Forbidden (This needs the Advanced license.)",
		"no-route": "CouldNotEstablishConnection",
	} {
		t.Run(quirk, func(t *testing.T) {
			rack, node := faulty(t, "redfish-media-"+quirk)
			node.Timeouts.Power = 200 * time.Millisecond
			drive := testNetwork(t).Controller(node).(bmc.MediaDrive)
			require.ErrorContains(t, drive.InsertMedia(t.Context(), serveImage(t)), says)
			assert.Empty(t, rack.Media("n"))
		})
	}
}

func TestAnEjectCountsOnlyOnceTheDriveIsEmpty(t *testing.T) {
	_, node := faulty(t, "redfish-media-stuck")
	node.Timeouts.Power = 200 * time.Millisecond
	drive := testNetwork(t).Controller(node).(bmc.MediaDrive)
	require.NoError(t, drive.InsertMedia(t.Context(), serveImage(t)))
	requireFault(t, drive.EjectMedia(t.Context(), "ours.iso"), fault.Transient, "eject the media, and hasn't")
}

func TestWhichIDRACsIgnoreTheCD(t *testing.T) {
	for m, ignores := range map[mediaManager]bool{
		{Model: "13G Monolithic", FirmwareVersion: "2.83.83.83"}: true,
		{Model: "15G Monolithic", FirmwareVersion: "5.10.50.00"}: true,
		{Model: "15G Monolithic", FirmwareVersion: "6.00.02.00"}: false,
		{Model: "17G Monolithic", FirmwareVersion: "1.20.25.00"}: false,
	} {
		assert.Equal(t, ignores, m.ignoresCD(), m)
	}
}

func TestSomebodyElsesImageIsNamedAsPlainTextWithNoSecret(t *testing.T) {
	for image, want := range map[string]string{
		"https://u:secret@files.example/secret/a.iso?token=secret": "a.iso from files.example",
		"http://files.example/%1B%5B2Ja.iso":                       "a.iso from files.example",
		"\x1b[2Ja.iso":                                             "an image",
		"a.iso":                                                    "a.iso",
		"":                                                         "an image",
	} {
		assert.Equal(t, want, (&slot{Image: image}).content())
	}
}
