package inventory

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLatestWayToCheckACertificateWins(t *testing.T) {
	inv := parse(t, `
defaults: {bmc: {user: a-name-too-long-for-ipmi, insecure: true}}
groups: {signed: {bmc: {ca: /etc/ca.pem}}}
nodes:
  - {name: "blade[1-2]", bmc: "redfish://b/redfish/v1/Systems/[1-2]"}
  - {name: signed, group: signed, bmc: {address: "redfish://c", insecure: false}}
  - {name: pinned, group: signed, bmc: {address: "redfish://d", fingerprint: "sha256 Fingerprint=`+
		strings.Repeat("AB:", 31)+`AB"}}`)
	const user, privilege = "a-name-too-long-for-ipmi", "administrator"
	assert.Equal(t, &BMC{
		Address: "redfish://b:443/redfish/v1/Systems/2", User: user, Privilege: privilege, Insecure: true,
	}, inv.Node("blade2").BMC)
	assert.Equal(t, &BMC{Address: "redfish://c:443", User: user, Privilege: privilege, CA: "/etc/ca.pem"}, inv.Node("signed").BMC)
	assert.Equal(t, &BMC{
		Address: "redfish://d:443", User: user, Privilege: privilege, Fingerprint: "sha256:" + strings.Repeat("ab", 32),
	}, inv.Node("pinned").BMC)
}
