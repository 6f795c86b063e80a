package disk

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// These are offsets in the structures of the NVMe base specification. They are read raw, since nvme-cli's text and
// JSON change from one release to the next.
const (
	identifySize       = 4096
	controllerOACS     = 256 // optional admin commands
	controllerSANICAP  = 328 // sanitize capabilities
	controllerNN       = 516 // the most namespaces that it can have
	controllerFNA      = 524 // format attributes
	namespaceFLBAS     = 26  // the LBA format in use
	namespaceDPS       = 29  // its protection information
	sanitizeLogSize    = 512
	sanitizeLogSPROG   = 0 // progress, in 65,536ths
	sanitizeLogSSTAT   = 2
	oacsFormat         = 1 << 1
	oacsNamespaces     = 1 << 3
	fnaAllNamespaces   = 1<<0 | 1<<1 // a format, or its secure erase, takes them all
	fnaCryptoErase     = 1 << 2
	formatMilliseconds = 48 * 60 * 60 * 1000 // nvme-cli's own ten minutes would reset a slow drive
)

// nvmeSanitizes are the kinds of sanitize, the strongest first. A count of 0 passes would mean 16.
var nvmeSanitizes = []struct {
	capability    byte
	name, options string
}{
	{1 << 1, "nvme-sanitize-block", "--sanact=2"},
	{1 << 0, "nvme-sanitize-crypto", "--sanact=4"},
	{1 << 2, "nvme-sanitize-overwrite", "--sanact=3 --owpass=1"},
}

func nvmeMethod(ctx context.Context, disks []*device) (m method, err error) {
	d := disks[0]
	controller, err := d.nvmeRead(ctx, "id-ctrl", identifySize)
	if err != nil {
		return m, cannotAsk("nvme", err)
	}
	for _, kind := range nvmeSanitizes {
		if controller[controllerSANICAP]&kind.capability != 0 {
			command := `nvme sanitize "$rh_dev" ` + kind.options
			m = method{name: kind.name, command: command, status: d.nvmeSanitizeStatus}
			m.refusal = checkAllNamespacesChosen(ctx, disks, controller, m.name)
			return m, nil
		}
	}
	if controller[controllerOACS]&oacsFormat == 0 {
		return method{name: overwriteMethod}, nil
	}
	m.name = "nvme-format"
	setting := 1
	if controller[controllerFNA]&fnaCryptoErase != 0 {
		m.name, setting = "nvme-format-crypto", 2
	}
	var commands []string
	for _, namespace := range disks {
		command, err := namespace.nvmeFormatCommand(ctx, setting)
		if err != nil {
			return m, cannotAsk("nvme", err)
		}
		commands = append(commands, command)
	}
	m.command = strings.Join(commands, " && ")
	if controller[controllerFNA]&fnaAllNamespaces != 0 {
		m.refusal = checkAllNamespacesChosen(ctx, disks, controller, m.name)
	}
	return m, nil
}

// nvmeFormatCommand spells out the present format, since nvme-cli would otherwise change the sectors of some drives.
func (d *device) nvmeFormatCommand(ctx context.Context, setting int) (string, error) {
	namespace, err := d.nvmeRead(ctx, "id-ns", identifySize)
	if err != nil {
		return "", err
	}
	format, protection := namespace[namespaceFLBAS], namespace[namespaceDPS]
	// Only a name that matches nvmeNamespace gets here, so it needs no quotes.
	return fmt.Sprintf("nvme format %s --ses=%d --lbaf=%d --ms=%d --pi=%d --pil=%d --timeout=%d --force", d.Device,
		setting, format&0x0f|format&0x60>>1, format>>4&1, protection&7, protection>>3&1, formatMilliseconds), nil
}

var listedNamespace = lazy.Regexp(`(?m)^\[ *\d+\]:0x[0-9a-f]+`)

// checkAllNamespacesChosen counts the namespaces that Linux doesn't show too: another host may use them.
func checkAllNamespacesChosen(ctx context.Context, disks []*device, controller []byte, name string) error {
	if binary.LittleEndian.Uint32(controller[controllerNN:]) == 1 {
		return nil
	}
	command := `nvme list-ns "$rh_dev"`
	if controller[controllerOACS]&oacsNamespaces != 0 {
		command += " --all"
	}
	out, err := disks[0].ask(ctx, command)
	if err != nil {
		return fmt.Errorf("list the namespaces that %s would erase: %w", name, err)
	}
	if count := len(listedNamespace().FindAllString(out, -1)); count != len(disks) {
		return fault.Errorf(fault.Permanent, "%s erases all of the drive's %d namespaces, and this step covers %d, so "+
			"nothing was erased. To erase them all, write disks: all, and attach or delete any that are detached",
			name, count, len(disks))
	}
	return nil
}

func (d *device) nvmeSanitizeStatus(ctx context.Context) (sanitizeStatus, error) {
	log, err := d.nvmeRead(ctx, "sanitize-log", sanitizeLogSize)
	if err != nil {
		return sanitizeStatus{}, fmt.Errorf("read the sanitize log: %w", err)
	}
	const succeeded, running, failed, succeededAndDeallocated = 1, 2, 3, 4
	state := log[sanitizeLogSSTAT] & 7
	return sanitizeStatus{
		running: state == running, failed: state == failed,
		succeeded: state == succeeded || state == succeededAndDeallocated,
		percent:   int(binary.LittleEndian.Uint16(log[sanitizeLogSPROG:])) * 100 >> 16,
	}, nil
}

func (d *device) nvmeRead(ctx context.Context, command string, size int) ([]byte, error) {
	out, err := d.ask(ctx, "nvme "+command+` "$rh_dev" --raw-binary`)
	if err == nil && len(out) != size {
		err = fault.Errorf(fault.Permanent, "nvme %s printed %d bytes, not %d", command, len(out), size)
	}
	return []byte(out), err
}
