package lab

import _ "embed" // for the demo's files

// These are the names of the demo's files beside the inventory.
const (
	demoTemplate = "chrony.conf"
	demoScript   = "upgrade.sh"
)

var (
	//go:embed demo/sections.yaml
	demoSections string
	//go:embed demo/chrony.conf
	chronyTemplate []byte
	//go:embed demo/upgrade.sh
	upgradeScript []byte
)
