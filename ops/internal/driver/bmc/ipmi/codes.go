package ipmi

import "fmt"

// command is something that a BMC can be asked.
type command struct {
	netFn, code byte
	lun         byte   // the BMC's logical unit, which only sensors vary
	purpose     string // completes "refused to ..."
	privileged  bool   // needs more than a user's privilege
	once        bool   // harmful if carried out twice
}

const (
	netChassis = 0x00
	netApp     = 0x06
	netStorage = 0x0A
)

var (
	chassisStatus = command{netFn: netChassis, code: 0x01, purpose: "report the power"}
	changePower   = command{netFn: netChassis, code: 0x02, purpose: "change the power", privileged: true}
	cyclePower    = command{netFn: netChassis, code: 0x02, purpose: "cycle the power", privileged: true, once: true}
	setLamp       = command{netFn: netChassis, code: 0x04, purpose: "switch the identify light", privileged: true}
	setBootOption = command{netFn: netChassis, code: 0x08, purpose: "set the boot device", privileged: true}
	deviceID      = command{netFn: netApp, code: 0x01, purpose: "name its maker"}
	systemGUID    = command{netFn: netApp, code: 0x37, purpose: "give the system's UUID"}
	setPrivilege  = command{netFn: netApp, code: 0x3B, purpose: "raise the session's privilege"}
	closeSession  = command{netFn: netApp, code: 0x3C, purpose: "close the session"}
	readFRU       = command{netFn: netStorage, code: 0x11, purpose: "read FRU data"}
)

// completion is an IPMI completion code, which reports the result of a command.
type completion byte

const (
	codeOK          completion = 0x00
	codeFRUBusy     completion = 0x81 // from readFRU only
	codeBusy        completion = 0xC0
	codeTimeout     completion = 0xC3
	codeNoSpace     completion = 0xC4
	codeBadLength   completion = 0xC7
	codeTooLong     completion = 0xC8
	codeTooMuch     completion = 0xCA
	codeNoResponse  completion = 0xCE
	codeUpdating    completion = 0xD1
	codeStarting    completion = 0xD2
	codeUnavailable completion = 0xD3
	codeNoPrivilege completion = 0xD4
	codeNotNow      completion = 0xD5
	codeUnspecified completion = 0xFF
)

var completions = map[completion]string{
	codeBusy: "busy", 0xC1: "unknown command", codeTimeout: "timed out inside the BMC", codeNoSpace: "out of space",
	codeBadLength: "wrong request length", codeTooLong: "request too long", 0xC9: "value out of range",
	codeTooMuch: "too much data asked for", 0xCB: "not present", 0xCC: "invalid value", 0xD1: "updating its firmware",
	codeStarting: "starting up", codeNoPrivilege: "not enough privilege", 0xD5: "not possible in the present state",
	0xD6: "disabled", 0xFF: "unspecified error",
}

func (c completion) busy() bool {
	return c == codeBusy || c == codeTimeout || c == codeNoSpace || c == codeStarting
}

// failed reports whether the code is a transient failure, so that the same command may work later.
func (c completion) failed() bool {
	return c == codeNoResponse || c == codeUpdating || c == codeUnavailable || c == codeNotNow || c == codeUnspecified
}

func (c completion) Error() string { return describe(completions[c], byte(c)) }

// status is an RMCP+ status code, which reports the result of one step of a login.
type status byte

const (
	statusOK           status = 0x00
	statusNoResources  status = 0x01
	statusBadSession   status = 0x02
	statusInactive     status = 0x08
	statusBadRole      status = 0x09
	statusDeniedRole   status = 0x0A
	statusNoRoleSlot   status = 0x0B
	statusUnknownUser  status = 0x0D
	statusBadProof     status = 0x0F
	statusNoSuiteMatch status = 0x11
)

var statuses = map[status]string{
	statusNoResources: "no free session", statusBadSession: "invalid session", 0x04: "unsupported authentication",
	0x05: "unsupported integrity check", statusInactive: "inactive session", statusBadRole: "invalid privilege",
	statusDeniedRole: "privilege not allowed", statusNoRoleSlot: "no free session at that privilege",
	0x0C: "invalid name length", statusUnknownUser: "unknown user", statusBadProof: "wrong password",
	0x10: "unsupported encryption", statusNoSuiteMatch: "no such cipher suite", 0x12: "illegal parameter",
}

func (s status) full() bool      { return s == statusNoResources || s == statusNoRoleSlot }
func (s status) forgotten() bool { return s == statusBadSession || s == statusInactive }
func (s status) aboutRole() bool { return s == statusBadRole || s == statusDeniedRole }
func (s status) aboutSuite() bool {
	return s >= 0x04 && s <= 0x07 || s == 0x10 || s == statusNoSuiteMatch
}

func (s status) Error() string { return describe(statuses[s], byte(s)) }

func describe(meaning string, code byte) string {
	if meaning == "" {
		return fmt.Sprintf("code 0x%02X", code)
	}
	return fmt.Sprintf("%s (0x%02X)", meaning, code)
}
