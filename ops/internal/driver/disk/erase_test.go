//go:build linux

package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// answers is a node that prints what is given for a script that has the key in it. It runs nothing.
type answers map[string]string

func (answers) Node() *inventory.Node { return nil }

func (answers) Run(context.Context, ssh.Command) error { return errors.New("nothing may be run") }

func (a answers) Output(_ context.Context, script string, _ map[string]string) (string, error) {
	for key, out := range a {
		if strings.Contains(script, key) {
			return out, nil
		}
	}
	return "", &ssh.ExitError{Status: 127, Last: "not found"}
}

func nvmeDrive(oacs, sanicap, fna byte) answers {
	controller, namespace := make([]byte, 4096), make([]byte, 4096)
	controller[256], controller[328], controller[516], controller[524] = oacs, sanicap, 1, fna
	namespace[26], namespace[29] = 0b0011_0011, 0b1010
	return answers{"id-ctrl": string(controller), "id-ns": string(namespace)}
}

func ataDrive(sanitize, security uint16) answers {
	words := [256]uint16{0: 0x40, 59: sanitize, 128: security}
	out := "\n/dev/sda:\n"
	for i := 0; i < len(words); i += 8 {
		out += strings.Trim(fmt.Sprintf("%04x", words[i:i+8]), "[]") + "\n"
	}
	return answers{"--Istdout": out, "--sanitize-status": "Sanitize status:\n    State:    SD0 Sanitize Idle\n"}
}

func methodOf(t *testing.T, name string, node answers) (method, error) {
	d := &device{Disk: fleet.Disk{Device: "/dev/" + name}, host: node}
	if name == "sda" {
		d.env = map[string]string{"RH_IDENTITY": "device/vendor ATA     \n"}
	}
	return strongestMethod(t.Context(), []*device{d})
}

func TestTheStrongestMethodIsChosen(t *testing.T) {
	for _, c := range []struct {
		device        string
		node          answers
		name, command string
	}{
		{"nvme0n1", nvmeDrive(2, 7, 4), "nvme-sanitize-block", "--sanact=2"},
		{"nvme0n1", nvmeDrive(2, 5, 4), "nvme-sanitize-crypto", "--sanact=4"},
		{"nvme0n1", nvmeDrive(2, 4, 4), "nvme-sanitize-overwrite", "--sanact=3 --owpass=1"},
		{"nvme0n1", nvmeDrive(2, 0, 4), "nvme-format-crypto", "/dev/nvme0n1 --ses=2 --lbaf=19 --ms=1 --pi=2 --pil=1 "},
		{"nvme0n1", nvmeDrive(2, 0, 3), "nvme-format", "--ses=1 "},
		{"nvme0n1", nvmeDrive(0, 0, 0), "overwrite", ""},
		{"sda", ataDrive(0xf000, 0x29), "ata-sanitize-block", "--sanitize-block-erase"},
		{"sda", ataDrive(0x7000, 0x21), "ata-sanitize-crypto", "--sanitize-crypto-scramble"},
		{"sda", ataDrive(0x5000, 0x21), "ata-sanitize-overwrite", "-passes 1 --sanitize-overwrite hex:00000000"},
		{"sda", ataDrive(0x0110, 0x21), "ata-security-erase-enhanced", "--security-erase-enhanced rackhand"},
		{"sda", ataDrive(0x0110, 0x01), "ata-security-erase", "--security-erase rackhand"},
		{"sda", ataDrive(0x0110, 0), "overwrite", ""},
		{"vda", answers{}, "overwrite", ""},
	} {
		m, err := methodOf(t, c.device, c.node)
		require.NoError(t, err, c.name)
		require.NoError(t, m.refusal, c.name)
		assert.Equal(t, c.name, m.name)
		assert.Contains(t, m.command, c.command)
	}
}

func TestADriveThatCannotBeAskedIsNotOverwritten(t *testing.T) {
	zeroes := strings.Repeat("0000 0000 0000 0000 0000 0000 0000 0000\n", 32)
	for _, node := range []answers{{}, {"--Istdout": zeroes, "id-ctrl": "short"}} {
		for _, name := range []string{"sda", "nvme0n1"} {
			_, err := methodOf(t, name, node)
			assert.ErrorContains(t, err, "so no method was tried")
		}
	}
}

func TestAnOverwriteGoesOnAfterAPowerCutUnlessTheDiskWasUsed(t *testing.T) {
	for used, want := range map[bool]string{false: "overwrite 49%", true: "planting patterns"} {
		s := startServer(t)
		file, full := s.rack.DiskPath("cp1", "data"), bytes.Repeat([]byte{7}, diskSize)
		require.NoError(t, os.WriteFile(file, full, 0o600))
		var said []string
		hooks := EraseHooks{Progress: func(text string) { said = append(said, text) }}
		hooks.Save = func(state fleet.EraseState) error {
			if state.Written == 0 {
				return nil
			}
			return fault.Errorf(fault.Transient, "cut")
		}
		state, err := Erase(t.Context(), s, Drive{s.find(t, "data")}, fleet.EraseState{}, hooks)
		require.EqualError(t, err, "cut")
		require.False(t, state.Done)

		s.powerCycle()
		s.await(t)
		if used {
			require.NoError(t, os.WriteFile(file, full, 0o600))
		}
		said, hooks.Save = nil, func(fleet.EraseState) error { return nil }
		state, err = Erase(t.Context(), s, Drive{s.find(t, "data")}, state, hooks)
		require.NoError(t, err)
		assert.True(t, state.Done)
		assert.Equal(t, want, said[1])
		assert.True(t, all(load(t, file), 0))
	}
}
