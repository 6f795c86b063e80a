package redfish

import (
	"slices"
	"strings"
)

// A quirk is something that one vendor's BMCs need, and that would do harm on others.
// What is safe to try on any BMC, such as a second form of a refused request, is not listed here.
type quirk int

const (
	serialIsSKU quirk = iota
	bootModeIsASetting
	uefiHasOwnTargets
	suppliesShareAName
	readyDrivesAreHidden
	faultListExplainsHealth
	readOnlyIsForNow
	oldFirmwareIgnoresCD
	virtualCDIsUSB
)

// vendorQuirks is the one place where a vendor is named. A row applies if the system's Manufacturer starts with
// maker, or if its Oem section has the key oem, which a rebranded machine keeps.
var vendorQuirks = []struct {
	maker, oem string
	quirk      quirk
	reason     string
}{
	{"Dell", "", serialIsSKU,
		"The host's firmware gives the service tag as its serial number, and the BMC calls that the SKU."},
	{"Dell", "Dell", bootModeIsASetting,
		"The mode of a boot override is the BIOS's own boot mode. Sending it queues a BIOS job and a second boot."},
	{"Dell", "Dell", readyDrivesAreHidden,
		"A PERC card shows an unconfigured drive as Enabled, with the RAID status Ready, and hides it from the host."},
	{"Dell", "Dell", faultListExplainsHealth,
		"Faults such as an open chassis have no sensor. The log FaultList holds those that are present."},
	{"Dell", "Dell", readOnlyIsForNow,
		"ReadOnly in the BIOS registry comes and goes, as with System Lockdown, and the BMC's refusal says why."},
	{"Supermicro", "Supermicro", uefiHasOwnTargets,
		"X10 boards have no boot mode. Hdd is a legacy boot there, and UefiHdd a UEFI one."},
	{"Dell", "Dell", oldFirmwareIgnoresCD,
		"Before 6.00, iDRAC takes the boot target Cd for the physical drive, and boots from the disk."},
	{"Supermicro", "Supermicro", virtualCDIsUSB,
		"The virtual drive hangs on USB. Where UsbCd is a boot target, Cd is a drive on SATA."},
	{"HP", "Hpe", suppliesShareAName,
		"Every power supply is called HpeServerPowerSupply. They are listed in the order of their bays."},
}

func (s *system) has(q quirk) bool {
	for _, row := range vendorQuirks {
		applies := strings.HasPrefix(s.Manufacturer, row.maker) || row.oem != "" && s.Oem[row.oem] != nil
		if row.quirk == q && applies {
			return true
		}
	}
	return false
}

// knownLogs rank a BMC's logs by their IDs: the higher, the likelier that it holds the hardware's events.
var knownLogs = []struct {
	ids    []string
	rank   int
	reason string
}{
	{[]string{"sel", "iml"}, 5, "IPMI's system event log, and HPE's Integrated Management Log in its place."},
	{[]string{"platformlog", "standardlog"}, 4, "Lenovo's SEL has no entries over Redfish."},
	{[]string{"eventlog"}, 2, "OpenBMC's only log of events. AMI's is of the Redfish service, and stands beside a SEL."},
	{[]string{"bios"}, 0, "AMI gives the BIOS's log the entry type SEL."},
	{[]string{faultList}, 0, "Dell gives its list of present faults the entry type SEL."},
}

const faultList = "faultlist"

// rank is 0 for a log that is surely not of the hardware's events.
func (l *logService) rank() int {
	id := strings.ToLower(l.ID)
	inID := func(word string) bool { return strings.Contains(id, word) }
	if l.Entries.Path == "" || slices.ContainsFunc([]string{"dump", "postcode", "journal", "hostlogger", "audit"}, inID) {
		return 0
	}
	for _, row := range knownLogs {
		if slices.Contains(row.ids, id) {
			return row.rank
		}
	}
	if l.LogEntryType == "SEL" {
		return 3
	}
	return 1
}
