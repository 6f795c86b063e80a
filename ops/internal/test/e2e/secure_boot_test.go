package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/examples/lab"
)

func withRedfishBMC(n lab.Node) lab.Node {
	n.Redfish = true
	return n
}

func TestInstallsWithSecureBootAndByHTTP(t *testing.T) {
	l := newInstall(t,
		blank("pxe", "boot: {secure: true}"),
		withRedfishBMC(blank("http", "boot: {via: http}")),
		withRedfishBMC(blank("both", "boot: {via: http, secure: true}")),
		blank("ipmi", "boot: {via: http}"),
	)
	l.fault("pxe", "secure-boot", true)
	l.fault("both", "secure-boot", true)
	l.fault("ipmi", "http-boot", true)

	assert.Contains(t, l.run(0, "discover", "pxe", "ipmi", "--yes"), "ipmi-2")
	l.run(0, "apply", "--yes")
	for node, starts := range map[string]int{"pxe": 3, "ipmi": 3, "http": 2, "both": 2} {
		l.requireInstalled(node, starts)
	}
	assert.Contains(t, l.run(0, "logs", "pxe"), "fetched shim")
	assert.Contains(t, l.run(0, "logs", "http"), "fetched the boot CD")

	l.run(0, "rescue", "pxe", "both", "--yes")
	l.run(0, "rescue", "pxe", "both", "--end", "--yes")
	l.awaitState("ready", "pxe", "both")
}

func TestFirmwareThatDiffersFromItsNode(t *testing.T) {
	l := newInstall(t,
		withRedfishBMC(blank("told")), withRedfishBMC(blank("lacks", "boot: {via: http}")),
		blank("untold", "timeouts: {boot: 5s}"), blank("pxe", "boot: {via: http}", "timeouts: {boot: 5s}"),
	)
	l.fault("told", "secure-boot", true)
	l.fault("untold", "secure-boot", true)
	l.fault("lacks", "redfish-no-http-boot", true)

	for node, want := range map[string]string{"told": "Secure Boot is on", "lacks": "no boot target UefiHttp"} {
		assert.Contains(t, l.run(3, "apply", node, "--yes"), want)
		assert.Zero(t, l.starts(node), "%s is refused before it is switched on", node)
	}
	output := l.run(1, "apply", "untold", "pxe", "--yes")
	l.requireStopped("untold", "unhealthy", output,
		"fetched iPXE, which then asked for nothing", "boot: {secure: true}")
	l.requireStopped("pxe", "unhealthy", output, "it asked for a PXE boot")
}
