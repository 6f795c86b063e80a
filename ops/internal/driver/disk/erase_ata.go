package disk

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ataPassword is set for a security erase, which needs one and removes it. An erase that is cut short leaves
// the drive locked, so it is always the same, and is in the manual.
const ataPassword = "rackhand"

// These are words of ATA's IDENTIFY DEVICE, and their bits.
const (
	wordSanitize      = 59
	sanitizeSupported = 1 << 12
	wordSecurity      = 128
	securitySupported = 1 << 0
	securityEnabled   = 1 << 1
	securityFrozen    = 1 << 3
	securityEnhanced  = 1 << 5
)

// ataSanitizes are the kinds of sanitize, the strongest first. Without a count, an overwrite makes 16 passes.
var ataSanitizes = []struct {
	capability    uint16
	name, options string
}{
	{1 << 15, "ata-sanitize-block", "--sanitize-block-erase"},
	{1 << 13, "ata-sanitize-crypto", "--sanitize-crypto-scramble"},
	{1 << 14, "ata-sanitize-overwrite", "--sanitize-overwrite-passes 1 --sanitize-overwrite hex:00000000"},
}

// ataMethod also unlocks a drive that an earlier erase left locked.
func ataMethod(ctx context.Context, d *device) (m method, err error) {
	words, err := d.ataIdentify(ctx)
	if err != nil {
		return m, cannotAsk("hdparm", err)
	}
	security := words[wordSecurity]
	hasPassword := security&securitySupported != 0 && security&securityEnabled != 0
	if hasPassword && security&securityFrozen == 0 {
		_, err := d.ask(ctx, ataSecurity("disable"))
		if fault.KindOf(err) == fault.Transient && err != nil {
			return m, err
		}
		if err != nil {
			return m, fault.Errorf(fault.Permanent, "the drive is locked with a password that isn't rackhand's (%v). "+
				"Remove that with hdparm --security-disable, or in the BIOS, and retry", err)
		}
	}
	for _, kind := range ataSanitizes {
		if words[wordSanitize]&sanitizeSupported == 0 || words[wordSanitize]&kind.capability == 0 {
			continue
		}
		command := "hdparm --yes-i-know-what-i-am-doing " + kind.options + ` "$rh_dev"`
		m = method{name: kind.name, command: command, status: d.ataSanitizeStatus}
		status, err := m.status(ctx)
		if status.frozen {
			m.refusal = frozen(m.name)
		}
		return m, err
	}
	if security&securitySupported == 0 {
		return method{name: overwriteMethod}, nil
	}
	verb := "erase"
	if security&securityEnhanced != 0 {
		verb = "erase-enhanced"
	}
	// A drive that refuses the erase must not keep the password.
	m = method{name: "ata-security-" + verb, command: fmt.Sprintf("%s || exit 1\n%s || { %s >/dev/null 2>&1; exit 1; }",
		ataSecurity("set-pass"), ataSecurity(verb), ataSecurity("disable"))}
	if security&securityFrozen != 0 {
		m.refusal = frozen(m.name)
	}
	return m, nil
}

func ataSecurity(verb string) string {
	return "hdparm --user-master u --security-" + verb + " " + ataPassword + ` "$rh_dev"`
}

func frozen(name string) error {
	return fault.Errorf(fault.Permanent, "the drive is frozen, so it refuses %s, and no weaker method was tried. "+
		"Pull it and put it back while the machine runs, or switch off the freeze lock in the BIOS or controller "+
		"and cycle the power; then retry", name)
}

var identifyLine = lazy.Regexp(`(?m)^[0-9a-f]{4}( [0-9a-f]{4}){7}$`)

func (d *device) ataIdentify(ctx context.Context) (words []uint16, err error) {
	out, err := d.ask(ctx, `hdparm --Istdout "$rh_dev"`)
	if err != nil {
		return nil, err
	}
	var anySet bool
	for field := range strings.FieldsSeq(strings.Join(identifyLine().FindAllString(out, -1), " ")) {
		word, _ := strconv.ParseUint(field, 16, 16) // the pattern has checked it
		words, anySet = append(words, uint16(word)), anySet || word != 0
	}
	// Some controllers answer with zeroes in place of passing the command on.
	if len(words) != 256 || !anySet {
		return nil, fault.Errorf(fault.Permanent, "it printed no identity; the controller may not pass ATA commands on")
	}
	return words, nil
}

var ataProgress = lazy.Regexp(`Progress: 0x[0-9a-f]+ \((\d+)%\)`)

// ataSanitizeStatus reads hdparm's text. A drive tells of a failed sanitize by failing this command too.
func (d *device) ataSanitizeStatus(ctx context.Context) (status sanitizeStatus, err error) {
	out, err := d.ask(ctx, `hdparm --sanitize-status "$rh_dev" 2>&1`)
	switch {
	case strings.Contains(out, "Last Sanitize Command completed unsuccessfully"):
		return sanitizeStatus{failed: true}, nil
	case err != nil:
		return status, fmt.Errorf("read the sanitize status: %w", err)
	}
	status.frozen, status.running = strings.Contains(out, "SD1 "), strings.Contains(out, "SD2 ")
	status.succeeded = !status.running && strings.Contains(out, "Completed Without Error")
	if match := ataProgress().FindStringSubmatch(out); match != nil {
		status.percent, _ = strconv.Atoi(match[1])
	}
	return status, nil
}
