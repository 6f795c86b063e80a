package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

const maxRootSize = 1 << 20

// Root is what a BMC tells anyone who asks, with no login. Any field may be empty.
type Root struct {
	Vendor, Product, UUID string
	Serial                string // the server's
	MAC                   string // the BMC's own
	// LikelySerial is a name that is the serial unless somebody has changed it.
	LikelySerial string
	// FactoryUser is the account that this vendor's BMCs come with.
	FactoryUser string
}

// factoryUsers are by the vendor's name in the root, in lower case.
var factoryUsers = map[string]string{
	"dell": "root", "hpe": "Administrator", "lenovo": "USERID", "supermicro": "ADMIN",
}

// ErrNotRedfish says that a web server answers, with something other than a Redfish root.
var ErrNotRedfish = errors.New("it is not Redfish")

// ReadRoot asks for the service root at the host and port, over connections that connect makes. It has no login to
// send, and so checks no certificate. It follows a redirect only to the same host and port, and uses no proxy.
func ReadRoot(ctx context.Context, host string, connect func(context.Context) (net.Conn, error)) (Root, error) {
	config, err := certPolicy{insecure: true}.config(storedPin{})
	if err != nil {
		return Root{}, err
	}
	own := &service{serviceKey: serviceKey{scheme: "https", host: host}, name: strings.TrimSuffix(host, ":443")}
	client := &http.Client{
		Transport: &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return connect(ctx) },
			TLSClientConfig: config, DisableKeepAlives: true, DisableCompression: true,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || !own.isOwn(next.URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+own.name+rootPath, nil)
	if err != nil {
		return Root{}, err
	}
	own.setHeaders(req, request{})
	response, err := client.Do(req)
	if err != nil {
		return Root{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRootSize))
	switch status := response.StatusCode; {
	case err != nil:
		return Root{}, err
	case status == http.StatusOK:
		return parseRoot(body)
	case status == http.StatusNotFound:
		return Root{}, ErrNotRedfish
	default:
		return Root{}, StatusError(status)
	}
}

// A StatusError is an HTTP status in place of the root, such as that of a BMC that is still starting.
type StatusError int

func (s StatusError) Error() string { return fmt.Sprintf("it answered with HTTP status %d", int(s)) }

func parseRoot(body []byte) (Root, error) {
	var doc struct {
		RedfishVersion, Vendor, Product, UUID, ServiceIdentification string
		Oem                                                          map[string]json.RawMessage
	}
	if decode(body, &doc) != nil || doc.RedfishVersion == "" {
		return Root{}, ErrNotRedfish
	}
	var (
		dell struct{ ServiceTag, ManagerMACAddress string }
		hpe  struct{ Manager []struct{ HostName string } }
	)
	// A vendor's part that is missing, or has another form, only leaves its values empty.
	_ = json.Unmarshal(doc.Oem["Dell"], &dell)
	_ = json.Unmarshal(doc.Oem["Hpe"], &hpe)
	id := fleet.Identity{UUID: doc.UUID, Serial: brief(dell.ServiceTag)}.Usable()
	root := Root{
		Vendor: brief(doc.Vendor), Product: brief(doc.Product), UUID: id.UUID, Serial: id.Serial,
		LikelySerial: brief(doc.ServiceIdentification),
	}
	if names := slices.Collect(maps.Keys(doc.Oem)); len(names) == 1 { // Supermicro and older iDRACs have no Vendor
		root.Vendor = cmp.Or(root.Vendor, brief(names[0]))
	}
	root.FactoryUser = factoryUsers[strings.ToLower(root.Vendor)]
	// An iLO comes with the host name ILO and the server's serial.
	if len(hpe.Manager) > 0 && root.LikelySerial == "" {
		if serial, ok := strings.CutPrefix(hpe.Manager[0].HostName, "ILO"); ok {
			root.LikelySerial = brief(serial)
		}
	}
	mac := dell.ManagerMACAddress
	// Supermicro's UUID is zeros and the BMC's MAC.
	if digits, ok := strings.CutPrefix(id.UUID, "00000000-0000-0000-0000-"); ok {
		mac = digits[:4] + "." + digits[4:8] + "." + digits[8:]
	}
	if parsed, err := net.ParseMAC(mac); err == nil && len(parsed) == 6 {
		root.MAC = parsed.String()
	}
	return root, nil
}
