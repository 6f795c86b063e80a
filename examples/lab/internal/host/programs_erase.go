package host

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These stand in for nvme-cli 2.3, hdparm 9.65 and memtester. They take only the command lines that the lab has use
// for, and print what the real ones do.
func init() {
	maps.Copy(programs, map[string]program{"nvme": nvme, "hdparm": hdparm, "memtester": memtester})
}

// nvmeLBAFormat is not 0, which is what nvme-cli changes a drive like the lab's to unless it is told.
const nvmeLBAFormat = 2

func nvme(c *call, args []string) error {
	if len(args) < 2 || !c.system.devices[args[1]].isNVMe() {
		return errors.New("the lab needs a command, and then an NVMe namespace")
	}
	d := c.system.host.drives[c.system.devices[args[1]].Serial]
	sanitizes := d.disks[0].Erase == nvmeSanitize
	page := make([]byte, 4096)
	switch line := strings.Join(slices.Delete(slices.Clone(args), 1, 2), " "); {
	case line == "id-ctrl --raw-binary":
		page[256], page[516], page[524] = 0b1010, 32, 0b011 // format and namespaces; 32 of those; a format takes all
		if sanitizes {
			page[328] = 0b011 // block and crypto erase
		}
	case line == "id-ns --raw-binary":
		page[26] = nvmeLBAFormat
	case line == "sanitize-log --raw-binary" && sanitizes:
		page = page[:512]
		binary.LittleEndian.PutUint16(page, 0xffff)
		if page[2] = byte(d.sanitizeState()); page[2] == byte(sanitizing) {
			binary.LittleEndian.PutUint16(page, 0x8000)
		}
	case line == "list-ns --all":
		for i := range d.disks {
			fmt.Fprintf(c.stdout, "[%4d]:%#x\n", i, i+1)
		}
		return nil
	case line == "sanitize --sanact=2" && sanitizes:
		if d.sanitizeState() == sanitizing {
			return complain(c, 1, "NVMe status: Sanitize In Progress: The requested function is prohibited while a "+
				"sanitize operation is in progress(0x1d)")
		}
		d.startSanitize()
		return nil
	case strings.HasPrefix(line, fmt.Sprintf("format --ses=1 --lbaf=%d ", nvmeLBAFormat)) &&
		slices.Contains(args, "--force"):
		if d.eraseNow(c, d.disks...) != nil {
			return complain(c, 1, "NVMe status: Internal Error: The command was not completed successfully due to "+
				"an internal error(0x6)")
		}
		return c.println("Success formatting namespace:ffffffff")
	default:
		return fmt.Errorf("the lab's drive has no %s", line)
	}
	_, err := c.stdout.Write(page)
	return err
}

func complain(c *call, status exit, text string) error {
	fmt.Fprintln(c.stderr, text)
	return status
}

// eio is hdparm's exit status when a drive refuses a command.
const eio = 5

func hdparm(c *call, args []string) error {
	if len(args) < 2 || !c.system.devices[args[len(args)-1]].isATA() {
		return errors.New("the lab needs options, and then an ATA disk")
	}
	options, name := args[:len(args)-1], args[len(args)-1]
	d := c.system.host.drives[c.system.devices[name].Serial]
	sanitizes := d.disks[0].Erase == ataSanitize
	fmt.Fprintf(c.stdout, "\n%s:\n", name)
	switch line := strings.Join(options, " "); {
	case line == "--Istdout":
		for row := range slices.Chunk(ataIdentity(d), 8) {
			fmt.Fprintln(c.stdout, strings.Trim(fmt.Sprintf("%04x", row), "[]"))
		}
		return nil
	case line == "--sanitize-status" && sanitizes:
		return ataSanitizeStatus(c, d)
	case line == "--yes-i-know-what-i-am-doing --sanitize-block-erase" && sanitizes:
		fmt.Fprintln(c.stdout, "Issuing SANITIZE_BLOCK_ERASE command")
		if d.has("disk-frozen") || d.isLocked() || d.sanitizeState() == sanitizing {
			return complain(c, eio, "SANITIZE failed: Input/output error")
		}
		d.startSanitize()
		return c.println("Operation started in background\nYou may use `--sanitize-status` to check progress")
	case len(options) == 4 && strings.HasPrefix(line, "--user-master u --security-"):
		return ataSecurityCommand(c, d, strings.TrimPrefix(options[2], "--security-"), options[3])
	default:
		return fmt.Errorf("the lab's drive has no %s", line)
	}
}

func ataIdentity(d *drive) []uint16 {
	words := make([]uint16, 256)
	words[0], words[128] = 0x0040, 0x0021 // a fixed disk; security, with the enhanced erase
	if d.disks[0].Erase == ataSanitize {
		words[59] = 0xb000 // sanitize, by block erase and by crypto scramble
	}
	locked, frozen := d.isLocked(), d.has("disk-frozen")
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case locked:
		words[128] |= 0b0110
	case d.password != "":
		words[128] |= 0b0010
	case frozen:
		words[128] |= 0b1000
	}
	return words
}

func ataSanitizeStatus(c *call, d *drive) error {
	fmt.Fprintln(c.stdout, "Issuing SANITIZE_STATUS command")
	state, text := d.sanitizeState(), "SD0 Sanitize Idle"
	switch {
	case state == sanitizeFailed:
		return complain(c, eio, "SANITIZE failed: Input/output error\n"+
			"SANITIZE device error reason: Last Sanitize Command completed unsuccessfully\n"+
			"Drive in SD3 Sanitize Operation Failed state")
	case state == sanitizing:
		text = "SD2 Sanitize operation In Process\n    Progress: 0x8000 (50%)"
	case d.has("disk-frozen"):
		text = "SD1 Sanitize Frozen"
	}
	if state == sanitized {
		text += "\n    Last Sanitize Operation Completed Without Error"
	}
	return c.println("Sanitize status:\n    State:    " + text)
}

func ataSecurityCommand(c *call, d *drive, verb, password string) error {
	name, known := map[string]string{
		"set-pass": "SECURITY_SET_PASS", "disable": "SECURITY_UNLOCK", "erase-enhanced": "SECURITY_ERASE",
	}[verb]
	if !known {
		return fmt.Errorf("the lab's drive has no --security-%s", verb)
	}
	d.mu.Lock()
	present, locked := d.password, d.locked
	d.mu.Unlock()
	refused := d.has("disk-password") || d.has("disk-frozen") && !locked
	next := ""
	if verb == "set-pass" {
		refused, next = refused || locked, password
	} else {
		refused = refused || password != present
	}
	if refused || verb == "erase-enhanced" && d.eraseNow(c, d.disks...) != nil {
		return complain(c, eio, name+": Input/output error")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.process.ctx.Err() != nil {
		return errKilled
	}
	d.password, d.locked = next, false
	return nil
}

func memtester(c *call, args []string) error {
	if len(args) != 2 {
		return errors.New("the lab needs a size and a number of loops")
	}
	if bad, _ := c.system.host.fault("bad-memory"); bad {
		const otherTestFailed = 4
		return complain(c, otherTestFailed, "FAILURE: 0xffffffffffffffff != 0xfffffffffffffffb at offset 0x00012340.")
	}
	return c.println("Done.")
}
