package bmc

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/bougou/go-ipmi/pkg/hal"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/types"
)

// newBoard returns hardware whose FRU data has the serial number.
func newBoard(serial string) (hal.HAL, error) {
	if len(serial) == 1 || len(serial) > 63 {
		return nil, fmt.Errorf("serial %q doesn't fit FRU data, which holds 2 to 63 bytes", serial)
	}
	fru, err := types.PackFRU(types.FRUPackConfig{
		Product: &types.FRUPackProduct{Manufacturer: "rackhand", Name: "Lab node", Serial: serial},
	})
	if err != nil {
		return nil, err
	}
	board := mock.New()
	return board, board.Storage().FRU().Write(context.Background(), 0, fru)
}

// systemGUID lays a UUID out as SMBIOS does, and most BMCs with it: the first three fields reversed.
func systemGUID(uuid string) ([16]byte, error) {
	if uuid == "" {
		return [16]byte{}, nil
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(uuid, "-", ""))
	if err != nil || len(raw) != 16 {
		return [16]byte{}, fmt.Errorf("%q is not a UUID", uuid)
	}
	slices.Reverse(raw[:4])
	slices.Reverse(raw[4:6])
	slices.Reverse(raw[6:8])
	return [16]byte(raw), nil
}
