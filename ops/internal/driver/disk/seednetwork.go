package disk

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
)

// networkData is what a node's network template sees. Without a subnet, Prefix is 0 and Gateway and DNS are empty.
type networkData struct {
	inventory.TemplateData
	Boot    inventory.Boot
	BootMAC string
	Prefix  int
	Gateway string
	DNS     []string
}

// CheckNetwork tries the node's network template, with stand-ins for what only a boot will tell.
func CheckNetwork(n *inventory.Node) error {
	example := netip.MustParseAddr("192.0.2.1")
	subnet := &inventory.Subnet{
		CIDR: netip.PrefixFrom(example, 24), Gateway: example, DNS: []netip.Addr{example, example, example},
	}
	mac := "02:00:00:00:00:01"
	if len(n.MAC) == 1 {
		mac = n.MAC[0]
	}
	_, err := networkConfig(n, SeedInput{BootMAC: mac, Subnet: subnet})
	return err
}

func networkConfig(n *inventory.Node, in SeedInput) ([]byte, error) {
	data := networkData{TemplateData: n.TemplateData(), Boot: n.Boot, BootMAC: in.BootMAC}
	if s := in.Subnet; s != nil && s.CIDR.IsValid() {
		data.Prefix = s.CIDR.Bits()
		if s.Gateway.IsValid() {
			data.Gateway = s.Gateway.String()
		}
		for _, server := range s.DNS {
			data.DNS = append(data.DNS, server.String())
		}
	}
	if n.Network == "" {
		return defaultNetwork(data)
	}
	text, err := os.ReadFile(n.Network)
	if err != nil {
		return nil, fmt.Errorf("network template: %w", err)
	}
	config, err := inventory.Render(n.Network, string(text), data)
	if err != nil {
		return nil, err
	}
	var parsed struct {
		Version int
		Network struct{ Version int }
	}
	var tree yaml.Node
	if err := cmp.Or(yaml.Unmarshal(config, &parsed), yaml.Unmarshal(config, &tree)); err != nil {
		return nil, fmt.Errorf("%s does not render to a YAML network configuration: %s",
			n.Network, strings.Join(strings.Fields(err.Error()), " "))
	}
	if version := max(parsed.Version, parsed.Network.Version); version != 1 && version != 2 {
		return nil, fmt.Errorf("%s is not a cloud-init network configuration; it needs version: 1 or version: 2",
			n.Network)
	}
	if mac := unquotedMAC(&tree); mac != nil {
		return nil, fmt.Errorf("%s: cloud-init would read the MAC %s as a number; put it in quotes",
			n.Network, mac.Value)
	}
	return config, nil
}

// numberLikeMAC is a number in base 60 to cloud-init's YAML 1.1.
var numberLikeMAC = lazy.Regexp(`^[1-9]\d(:[0-5]\d){5}$`)

func unquotedMAC(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.ScalarNode && n.Style == 0 && numberLikeMAC().MatchString(n.Value) {
		return n
	}
	for _, child := range n.Content {
		if mac := unquotedMAC(child); mac != nil {
			return mac
		}
	}
	return nil
}
