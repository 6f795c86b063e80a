//go:build linux

package lab_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/redfish"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serveImage(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("an image"))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/boot.iso"
}

func TestGofishUsesVirtualMedia(t *testing.T) {
	rack, login := biosLab(t)
	client, err := gofish.ConnectContext(t.Context(), login)
	require.NoError(t, err)
	defer client.Logout()
	drive := func() *redfish.VirtualMedia {
		drives, err := only(t, client.Service.Managers).VirtualMedia()
		require.NoError(t, err)
		require.Len(t, drives, 3)
		return drives[slices.IndexFunc(drives, func(d *redfish.VirtualMedia) bool { return d.ID == "2" })]
	}
	url := serveImage(t)
	assert.Contains(t, drive().MediaTypes, redfish.CDMediaType)
	require.NoError(t, drive().InsertMedia(url, true, true))
	assert.True(t, drive().Inserted)
	assert.Equal(t, []string{url}, rack.Media("n"))
	require.NoError(t, drive().EjectMedia())
	assert.Empty(t, rack.Media("n"))
}
