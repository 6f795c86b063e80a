package disk

import (
	"errors"
	"fmt"
	"net/netip"

	"gopkg.in/yaml.v3"
)

// netplan is version 2 of cloud-init's network configuration.
type netplan struct {
	Version   int                      `yaml:"version"`
	Ethernets map[string]*netInterface `yaml:"ethernets"`
	Bonds     map[string]*netInterface `yaml:"bonds,omitempty"`
	VLANs     map[string]*netInterface `yaml:"vlans,omitempty"`
}

// netInterface is a card, a bond or a VLAN.
type netInterface struct {
	Match map[string]quotedMAC `yaml:"match,omitempty"`
	// Not every renderer can match by MAC, so a card is given the name that its settings are under.
	Name string `yaml:"set-name,omitempty"`

	Cards []string    `yaml:"interfaces,omitempty"`
	MAC   quotedMAC   `yaml:"macaddress,omitempty"`
	Bond  bondOptions `yaml:"parameters,omitempty"`

	Tag  int    `yaml:"id,omitempty"`
	Link string `yaml:"link,omitempty"`

	DHCP        bool                `yaml:"dhcp4"`
	Identifier  string              `yaml:"dhcp-identifier,omitempty"`
	Addresses   []string            `yaml:"addresses,omitempty"`
	Routes      []map[string]string `yaml:"routes,omitempty"`
	Nameservers map[string][]string `yaml:"nameservers,omitempty"`
}

type bondOptions struct {
	Mode string `yaml:"mode"`
	// MonitorMillis is how often the links are checked. Without it, a bond goes on using a dead one.
	MonitorMillis int `yaml:"mii-monitor-interval"`
}

// quotedMAC is always written in quotes: to cloud-init's YAML 1.1, a bare MAC of digits is a number in base 60.
type quotedMAC string

func (m quotedMAC) MarshalYAML() (any, error) {
	return yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(m)}, nil
}

// defaultNetwork puts the node's address on the card that booted, or on the bond and VLAN above it.
func defaultNetwork(data networkData) ([]byte, error) {
	if data.BootMAC == "" {
		return nil, errors.New("the card that booted is not known; give the node a network template")
	}
	config := netplan{Version: 2, Ethernets: map[string]*netInterface{}}
	name := config.addCard(data.BootMAC)
	top := config.Ethernets[name]
	if data.Boot.Bond != "" {
		top = &netInterface{Cards: []string{name}, MAC: quotedMAC(data.BootMAC), Bond: bondOptions{data.Boot.Bond, 100}}
		for _, mac := range data.MAC {
			if mac != data.BootMAC {
				top.Cards = append(top.Cards, config.addCard(mac))
			}
		}
		name = "bond0"
		config.Bonds = map[string]*netInterface{name: top}
	}
	if tag := data.Boot.VLAN; tag != 0 {
		top = &netInterface{Tag: tag, Link: name}
		config.VLANs = map[string]*netInterface{fmt.Sprint(name, ".", tag): top}
	}
	top.setAddress(data)
	return encode("", config)
}

func (p *netplan) addCard(mac string) (name string) {
	name = fmt.Sprint("boot", len(p.Ethernets))
	p.Ethernets[name] = &netInterface{Name: name, Match: map[string]quotedMAC{"macaddress": quotedMAC(mac)}}
	return name
}

func (i *netInterface) setAddress(data networkData) {
	ip, _ := netip.ParseAddr(data.Address)
	if !ip.Is4() || data.Prefix == 0 {
		i.DHCP, i.Identifier = true, "mac" // so that it gets the lease that the boot had
		return
	}
	i.Addresses = []string{netip.PrefixFrom(ip, data.Prefix).String()}
	if data.Gateway != "" {
		i.Routes = []map[string]string{{"to": "0.0.0.0/0", "via": data.Gateway}}
	}
	if len(data.DNS) > 0 {
		i.Nameservers = map[string][]string{"addresses": data.DNS}
	}
}
