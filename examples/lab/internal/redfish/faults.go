package redfish

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
)

// These are faults of any BMC, which the IPMI side describes.
const (
	faultDead           = "bmc-dead"
	faultPassword       = "bmc-password"
	faultSilentPassword = "bmc-silent-password"
	faultHung           = "bmc-hung"
	faultIgnoreReset    = "bmc-ignore-reset"
	faultIgnoreClear    = "bmc-ignore-clear"
	faultBusy           = "bmc-busy"
	faultIgnoreSoftOff  = "ignore-soft-off"
	faultSupply         = "psu-failed"
	faultMemory         = "memory-error"
	faultOverheat       = "overheat"

	faultLockOut         = "bmc-lock-out"
	faultPasswordDropped = "bmc-password-dropped"
	faultPasswordRefused = "bmc-password-refused"
)

const (
	faultBootResend    = "redfish-boot-resend"
	faultBootSettings  = "redfish-boot-settings"
	faultCertificate   = "redfish-certificate"
	faultConflict      = "redfish-conflict"
	faultFixedMode     = "redfish-fixed-mode"
	faultGzip          = "redfish-gzip"
	faultLostReply     = "redfish-lost-reply"
	faultNoETag        = "redfish-no-etag"
	faultNoSessions    = "redfish-no-sessions"
	faultOld           = "redfish-old"
	faultPOST          = "redfish-post"
	faultRAID          = "redfish-raid"
	faultResetTypes    = "redfish-reset-types"
	faultSessionsFull  = "redfish-sessions-full"
	faultShortSessions = "redfish-short-sessions"
	faultStrongETag    = "redfish-strong-etag"
	faultTwoSystems    = "redfish-two-systems"

	faultAnyETag         = "redfish-any-etag"
	faultBlockAddress    = "redfish-block-address"
	faultHTMLRefusal     = "redfish-html-refusal"
	faultLoginDelay      = "redfish-login-delay"
	faultLongPasswords   = "redfish-long-passwords"
	faultPasswordHangsUp = "redfish-password-hangs-up"
	faultSilentRefusal   = "redfish-silent-refusal"
	faultRootBare        = "redfish-root-bare"
	faultRootDell        = "redfish-root-dell"
	faultRootHPE         = "redfish-root-hpe"
	faultRootSupermicro  = "redfish-root-supermicro"
)

// Faults describes those that only Redfish has, by name.
var Faults = map[string]string{
	faultBootResend:    "the BMC drops a boot override that doesn't repeat its mode and \"Once\"",
	faultBootSettings:  "the BMC takes a boot override only at the settings URI",
	faultCertificate:   "the BMC shows new connections a self-signed certificate",
	faultConflict:      "the BMC changes the power, but answers 409 as if another hand had",
	faultFixedMode:     "the BMC refuses a boot override that names a mode",
	faultGzip:          "the BMC compresses what it may, which spoils the ETag",
	faultLostReply:     "the BMC changes the power, and hangs up without an answer",
	faultNoETag:        "the BMC refuses every ETag, even its own",
	faultNoSessions:    "the BMC makes no sessions, and takes only basic logins",
	faultOld:           "the BMC has only Thermal and Power, a light on the chassis, and a log on the manager, newest first",
	faultPOST:          "the BMC refuses two boot overrides in three, as during the machine's self-test",
	faultRAID:          "the BMC lists the drives as parts of a RAID volume",
	faultResetTypes:    "the BMC has only ForceOn, ForceOff, ForceRestart and PushPowerButton, listed in an ActionInfo",
	faultSessionsFull:  "the BMC has no session to spare",
	faultShortSessions: "the BMC ends each session after three requests",
	faultStrongETag:    "the BMC gives weak ETags, and takes them only without the W/",
	faultTwoSystems:    "the BMC lists another system first",

	faultRootBare:       "the Redfish root gives no serial and no MAC",
	faultRootDell:       "the Redfish root gives the service tag and the BMC's MAC in its Oem part",
	faultRootHPE:        "the Redfish root gives the serial only in the BMC's host name",
	faultRootSupermicro: "the Redfish root has no Vendor, and its UUID ends in the BMC's MAC",

	faultBIOSApplyTime:   "the BMC applies BIOS changes only if it was told to do so OnReset",
	faultBIOSDropped:     "the BMC takes BIOS changes, and drops them in silence at the next boot",
	faultBIOSJobPending:  "the BMC has a BIOS job that never runs, and takes no BIOS change",
	faultBIOSJobs:        "the BMC makes a job of each batch of BIOS changes, and takes no other until that has run",
	faultBIOSNoReboot:    "the BMC says that BIOS changes need no reboot, though they do",
	faultBIOSNoRegistry:  "the BMC has no registry of BIOS attributes",
	faultBIOSNone:        "the BMC has no BIOS settings",
	faultBIOSPendingAll:  "the BMC lists every BIOS attribute as pending, not only the changes",
	faultBIOSPendingNone: "the BMC never shows the pending BIOS changes",
	faultBIOSSuffixes:    "the name of each BIOS attribute ends in _00A1",
	faultStandbyFirmware: "the BMC lists previous, pending, backup, golden and staging copies of firmware",

	faultNoHTTPBoot: "the BMC lists its boot targets, and HTTP boot isn't one, as with Lenovo's",

	faultMediaDell:       "the virtual drives are under the system, and the first insert after an eject fails with 500",
	faultMediaDellOld:    "the BMC is an iDRAC before 6.00, which ignores a boot override to the CD",
	faultMediaDVD:        "the virtual drives take DVDs, and no CDs",
	faultMediaFirstFails: "the first virtual CD drive refuses every image with 405",
	faultMediaForeign:    "the last virtual CD drive holds somebody else's image",
	faultMediaIgnored:    "the BMC says yes to an image, and doesn't insert it",
	faultMediaLazy:       "the BMC reads nothing of an image until the machine does",
	faultMediaLicence:    "the BMC refuses every image for want of a licence",
	faultMediaLostReply:  "the BMC inserts or ejects an image, and hangs up without an answer",
	faultMediaNone:       "the BMC has no virtual drives",
	faultMediaNoRoute:    "the BMC can't reach the server of an image",
	faultMediaPatch:      "the virtual drives have no actions and take a PATCH, as Lenovo's do",
	faultMediaProtocol:   "the BMC demands TransferProtocolType with an image, as AMI's do",
	faultMediaStuck:      "the BMC says yes to an eject, and keeps the image",
	faultMediaSupermicro: "the BMC refuses Inserted and WriteProtected, and its virtual CD is the boot target UsbCd",

	faultAnyETag:         "the BMC takes a new password only with If-Match: *, as AMI's do",
	faultBlockAddress:    "the BMC hangs up on everything after three failed logins in a row, as Dell's do",
	faultHTMLRefusal:     "the BMC's demand for a new password is a web page, which names no account",
	faultLoginDelay:      "the BMC holds back a login that follows a failed one for a second, as iLO does for longer",
	faultLongPasswords:   "the BMC takes passwords of 10 to 32 bytes, as Lenovo's do, in place of 8 to 20",
	faultPasswordHangsUp: "the BMC takes a new password, ends every session, and hangs up without an answer",
	faultSilentRefusal:   "the BMC meets a wrong password with silence",
}

// SetFault switches a fault of the machine's hardware, or one of the whole BMC.
// One that means nothing to Redfish does nothing.
func (y *System) SetFault(name string, on bool) {
	s := y.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := ailments[name]; ok {
		y.setHealthFault(name, on)
		return
	}
	s.faults[name] = on
	switch {
	case name == faultBlockAddress, name == faultLockOut:
		s.config.Account.ClearFailures()
	case name == faultBusy:
		s.requests = 0
	case on && (name == faultDead || name == faultPassword || name == faultSilentPassword || name == faultNoSessions):
		clear(s.sessions)
	}
}

func (s *Server) has(fault string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults[fault]
}

// compress does as Apache does.
func compress(w http.ResponseWriter) io.WriteCloser {
	if etag := w.Header().Get("ETag"); etag != "" {
		w.Header().Set("ETag", strings.TrimSuffix(etag, `"`)+`-gzip"`)
	}
	w.Header().Set("Content-Encoding", "gzip")
	return gzip.NewWriter(w)
}
