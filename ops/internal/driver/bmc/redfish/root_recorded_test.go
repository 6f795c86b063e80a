//go:build recordings

package redfish

import (
	"context"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What a root gives with no login must agree with the documents that need one.
func TestRecordedRoots(t *testing.T) {
	for _, file := range recordings(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			r := serveRecording(t, file)
			server := httptest.NewTLSServer(r)
			defer server.Close()
			host := server.Listener.Addr().String()
			root, err := ReadRoot(t.Context(), host, func(context.Context) (net.Conn, error) {
				return net.Dial("tcp", host)
			})
			require.NoError(t, err)
			t.Logf("%+v", root)
			assert.Len(t, r.reads, 1)
			assert.Empty(t, r.writes)

			doc := r.doc(rootPath)
			var serials, macs []string
			for _, system := range r.members(doc.at("Systems")) {
				serials = append(serials, system.at("SerialNumber").text, system.at("SKU").text)
			}
			for _, manager := range r.members(doc.at("Managers")) {
				for _, nic := range r.members(manager.at("EthernetInterfaces")) {
					macs = append(macs, strings.ToLower(nic.at("MACAddress").text))
				}
			}
			oem := doc.at("Oem")
			if root.Serial != "" || oem.at("Dell").fields != nil {
				require.NotEmpty(t, root.Serial)
				assert.Contains(t, serials, root.Serial)
			}
			if root.LikelySerial != "" {
				assert.Contains(t, serials, root.LikelySerial)
			}
			if root.MAC != "" || oem.at("Dell").fields != nil || oem.at("Supermicro").fields != nil {
				require.NotEmpty(t, root.MAC)
				assert.Contains(t, macs, root.MAC)
			}
			if doc.at("Vendor").text != "" || len(oem.fields) == 1 {
				assert.NotEmpty(t, root.Vendor)
			}
			assert.Equal(t, doc.at("Product").text, root.Product)
		})
	}
}
