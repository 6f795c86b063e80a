package disk

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
)

func TestUserData(t *testing.T) {
	seed := seedFor(t, &inventory.Node{Name: "no", SSH: inventory.SSH{User: "ops", Sudo: true, Port: 2222}})
	text := seed.files()[1].content
	var config userData
	require.NoError(t, yaml.Unmarshal(text, &config))
	assert.Contains(t, string(text), "#cloud-config\nhostname: \"no\"\n")
	assert.Equal(t, []user{
		{Name: "ops", Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL", Keys: []string{someKey}},
	}, config.Users)
	assert.Equal(t, "Port 2222\n", config.WriteFiles[0].Content)
	assert.True(t, config.DisableRoot)
	key, err := ssh.ParsePrivateKey([]byte(config.HostKeys["ed25519_private"]))
	require.NoError(t, err)
	assert.Equal(t, seed.HostKey+"\n", string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	assert.Less(t, len(fmt.Sprintf("%#v", seed)), 200)

	root := newUserData(&inventory.Node{SSH: inventory.SSH{User: "root", Port: 22}}, nil)
	assert.False(t, root.DisableRoot)
	assert.Empty(t, root.Commands)
}

func TestNetworkConfig(t *testing.T) {
	ip := netip.MustParseAddr
	in := SeedInput{BootMAC: "52:54:00:12:34:56", Subnet: &inventory.Subnet{
		CIDR: netip.MustParsePrefix("192.0.2.0/25"), Gateway: ip("192.0.2.1"), DNS: []netip.Addr{ip("192.0.2.53")},
	}}
	render := func(n inventory.Node, in SeedInput) string {
		text, err := networkConfig(&n, in)
		require.NoError(t, err)
		return string(text)
	}
	assert.YAMLEq(t, `{version: 2, ethernets: {boot0: {match: {macaddress: "52:54:00:12:34:56"}, set-name: boot0, dhcp4: false,
		addresses: [192.0.2.9/25], routes: [{to: 0.0.0.0/0, via: 192.0.2.1}], nameservers: {addresses: [192.0.2.53]}}}}`,
		render(inventory.Node{Address: "192.0.2.9"}, in))
	assert.Contains(t, render(inventory.Node{Address: "cp1.example"}, in), "dhcp4: true")
	assert.Contains(t, render(inventory.Node{Address: "192.0.2.9"}, SeedInput{BootMAC: in.BootMAC}), "dhcp4: true")

	template := save(t, []byte("version: 2 # {{.Address}}/{{.Prefix}} {{.Gateway}} {{index .DNS 0}} {{.BootMAC}}"))
	assert.Equal(t, "version: 2 # 192.0.2.9/25 192.0.2.1 192.0.2.53 52:54:00:12:34:56",
		render(inventory.Node{Address: "192.0.2.9", Network: template}, in))
	assert.NoError(t, CheckNetwork(&inventory.Node{Network: template}))
	for text, want := range map[string]string{"{{.Vars.vlan}}": "vlan", "a: [": "YAML", "": "version: 2"} {
		assert.ErrorContains(t, CheckNetwork(&inventory.Node{Network: save(t, []byte(text))}), want)
	}
}

func TestAMACThatWouldBecomeANumberIsRefused(t *testing.T) {
	check := func(value, mac string) error {
		return CheckNetwork(&inventory.Node{
			MAC: []string{mac}, Network: save(t, []byte("version: 2\nmatch:\n  macaddress: "+value)),
		})
	}
	assert.ErrorContains(t, check("{{.BootMAC}}", "52:54:00:12:34:56"), "put it in quotes")
	assert.NoError(t, check(`"{{.BootMAC}}"`, "52:54:00:12:34:56"))
	assert.NoError(t, check("{{.BootMAC}}", "52:54:00:12:34:5a"))
}

func TestTheAddressGoesOnTheBondAndVLAN(t *testing.T) {
	const first, booted = "52:54:00:12:34:55", "52:54:00:12:34:56"
	render := func(boot inventory.Boot) string {
		text, err := networkConfig(&inventory.Node{Address: "192.0.2.9", MAC: []string{first, booted}, Boot: boot},
			SeedInput{BootMAC: booted, Subnet: &inventory.Subnet{CIDR: netip.MustParsePrefix("192.0.2.0/25")}})
		require.NoError(t, err)
		assert.NotRegexp(t, `macaddress: \d`, string(text))
		return string(text)
	}
	const (
		card0   = `boot0: {match: {macaddress: "` + booted + `"}, set-name: boot0, dhcp4: false}`
		card1   = `boot1: {match: {macaddress: "` + first + `"}, set-name: boot1, dhcp4: false}`
		address = `dhcp4: false, addresses: [192.0.2.9/25]`
		bond    = `{version: 2, ethernets: {` + card0 + `, ` + card1 + `}, bonds: {bond0: {interfaces: [boot0, boot1],
			macaddress: "` + booted + `", parameters: {mode: 802.3ad, mii-monitor-interval: 100}, `
	)
	assert.YAMLEq(t, `{version: 2, ethernets: {`+card0+`}, vlans: {boot0.120: {id: 120, link: boot0, `+address+`}}}`,
		render(inventory.Boot{VLAN: 120}))
	assert.YAMLEq(t, bond+address+`}}}`, render(inventory.Boot{Bond: "802.3ad"}))
	assert.YAMLEq(t, bond+`dhcp4: false}}, vlans: {bond0.120: {id: 120, link: bond0, `+address+`}}}`,
		render(inventory.Boot{Bond: "802.3ad", VLAN: 120}))
}
