package ipmi

import (
	"strings"
	"testing"

	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func packFRU(t testing.TB, product, chassis, board string) []byte {
	data, err := types.PackFRU(types.FRUPackConfig{
		Product: &types.FRUPackProduct{Manufacturer: "A maker with quite a long name", Name: "Server", Serial: product},
		Chassis: &types.FRUPackChassis{PartNumber: "CH-1", Serial: chassis},
		Board:   &types.FRUPackBoard{Mfg: "Maker", Product: "Board", Serial: board},
	})
	require.NoError(t, err)
	return data
}

func readerOf(data []byte) fruReader {
	return func(offset int) ([]byte, error) { return data[min(offset, len(data)):min(offset+7, len(data))], nil }
}

func TestTheSerialIsKeptForAWhile(t *testing.T) {
	t.Parallel()
	guid := []byte{0x33, 0x22, 0x11, 0x00, 0x55, 0x44, 0x77, 0x66, 0x88, 0x99, 0xAA, 0xBB, 0xCC, 0xDD, 0xEE, 0xFF}
	f, c := connect(t, patient, hooks{answer: func(command string) (completion, []byte, bool) {
		if strings.HasPrefix(command, "0a 11") && strings.HasSuffix(command, " 20") {
			return codeTooMuch, nil, true
		}
		return codeOK, guid, command == "06 37"
	}})
	setSerial := func(serial string) {
		require.NoError(t, f.core.HAL().Storage().FRU().Write(t.Context(), 0, packFRU(t, serial, "", "")))
	}
	requireSerial := func(serial string) {
		id, err := c.Identity(t.Context())
		require.NoError(t, err)
		require.Equal(t, fleet.Identity{UUID: "00112233-4455-6677-8899-aabbccddeeff", Serial: serial}, id)
	}
	setSerial("FIRST")
	requireSerial("FIRST")
	setSerial("SECOND")
	requireSerial("FIRST")
	require.NoError(t, f.core.Sessions.Close(c.session.theirs))
	requireSerial("SECOND")
	setSerial("THIRD")
	c.session.identity.read = c.session.identity.read.Add(-serialKeptFor)
	requireSerial("THIRD")
}

func TestIdentityIsEmptyWhereTheBMCHasNone(t *testing.T) {
	_, c := connect(t, patient, hooks{})
	id, err := c.Identity(t.Context())
	require.NoError(t, err)
	assert.Zero(t, id)
}

func TestSerialIsTheFirstThatMeansSomething(t *testing.T) {
	for want, serials := range map[string][3]string{
		"P1":  {"P1  ", "C1", "B1"},
		"C1":  {"0123456789", "C1", "B1"},
		"B1":  {"", "", "B1"},
		"N/A": {"", "N/A", "None"},
		"":    {},
	} {
		got, err := fruSerial(readerOf(packFRU(t, serials[0], serials[1], serials[2])))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestFieldEncodings(t *testing.T) {
	assert.Equal(t, "01ab", decodeField(0, []byte{0x01, 0xAB}))
	assert.Equal(t, "12-3", decodeField(1, []byte{0x12, 0xB3}))
	assert.Equal(t, "IPMI", decodeField(2, []byte{0x29, 0xDC, 0xA6}))
	assert.Equal(t, "é1", decodeField(3, []byte{0xE9, '1'}))
}

func FuzzFRU(f *testing.F) {
	f.Add(packFRU(f, "P1", "C1", "B1"))
	f.Add(packFRU(f, "", "", "B1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		serial, err := fruSerial(readerOf(data))
		require.NoError(t, err)
		require.LessOrEqual(t, len(serial), 2*63)
		product, err := fruProduct(readerOf(data))
		require.NoError(t, err)
		require.Equal(t, fleet.Clean(serial), product.Serial)
	})
}

func TestAnIdentityThatCouldNotBeReadIsAnError(t *testing.T) {
	for _, command := range []string{"06 37", "0a 11"} {
		for _, code := range []completion{0xCE, 0xD1, 0xD5, 0xFF} {
			f, c := connect(t, patient, answer(command, code, -1))
			_, err := c.Identity(t.Context())
			require.ErrorContains(t, err, "which machine this is", "%s: %v", command, code)

			f.set(hooks{})
			require.NoError(t, f.core.HAL().Storage().FRU().Write(t.Context(), 0, packFRU(t, "S1", "", "")))
			id, err := c.Identity(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "S1", id.Serial)
		}
	}
}

func TestANewUUIDIsSeenWithinASession(t *testing.T) {
	f, c := connect(t, patient, hooks{})
	for i, serial := range []string{"FIRST", "SECOND"} {
		guid := make([]byte, 16)
		guid[15] = byte(i + 1)
		f.set(answer("06 37", codeOK, -1, guid...))
		require.NoError(t, f.core.HAL().Storage().FRU().Write(t.Context(), 0, packFRU(t, serial, "", "")))
		id, err := c.Identity(t.Context())
		require.NoError(t, err)
		assert.Equal(t, fleet.Identity{UUID: formatGUID(guid), Serial: serial}, id)
	}
}
