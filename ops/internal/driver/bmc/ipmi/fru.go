package ipmi

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/bougou/go-ipmi/pkg/protocol"

	"github.com/rackhand/rackhand/ops/fleet"
)

// fruReader returns some of the FRU data at an offset, or none where there is no more.
type fruReader func(offset int) ([]byte, error)

// newFRUReader reads the machine's own FRU data, in pieces as large as the BMC allows, and none twice.
func newFRUReader(ctx context.Context, ask func(context.Context, command, ...byte) ([]byte, error)) fruReader {
	chunk, pieces := 32, map[int][]byte{}
	return func(offset int) ([]byte, error) {
		for pieces[offset] == nil {
			reply, err := ask(ctx, readFRU, 0, byte(offset), byte(offset>>8), byte(chunk))
			switch {
			case chunk > 8 && tooLarge(err):
				chunk /= 2
			case notSupported(err) || err == nil && len(reply) == 0:
				return nil, nil
			case err != nil:
				return nil, err
			default:
				pieces[offset] = reply[1:]
			}
		}
		return pieces[offset], nil
	}
}

func tooLarge(err error) bool {
	return errors.Is(err, codeTooMuch) || errors.Is(err, codeTooLong) || errors.Is(err, codeBadLength)
}

// fruLocation says where an area of the FRU data keeps a field.
type fruLocation struct {
	pointer int // the byte of the header that locates the area
	start   int // of the area's fields
	field   int
}

var (
	// serialLocations are the product's, the chassis's and the board's. The chassis has no vendor or model.
	serialLocations = []fruLocation{{4, 3, 4}, {2, 3, 1}, {3, 6, 2}}
	vendorPlaces    = []fruLocation{{4, 3, 0}, {3, 6, 0}}
	modelPlaces     = []fruLocation{{4, 3, 1}, {3, 6, 1}}
)

func fruSerial(read fruReader) (string, error) { return fruField(read, serialLocations) }

func fruProduct(read fruReader) (product fleet.Product, err error) {
	field := func(places []fruLocation) (text string) {
		if err == nil {
			text, err = fruField(read, places)
		}
		return fleet.Clean(text)
	}
	product = fleet.Product{Vendor: field(vendorPlaces), Model: field(modelPlaces), Serial: field(serialLocations)}
	return product, err
}

// fruField returns the first value that isn't a placeholder, or else the first of any kind.
func fruField(read fruReader, places []fruLocation) (string, error) {
	header, err := read.extend(nil, 0, 8)
	if len(header) < 8 || header[0]&0x0F != 1 || protocol.Checksum(header[:8]) != 0 {
		return "", err
	}
	var first string
	for _, place := range places {
		if header[place.pointer] == 0 {
			continue
		}
		text, err := place.read(read, 8*int(header[place.pointer]))
		if err != nil || (fleet.Identity{Serial: text}).Usable().Serial != "" {
			return text, err
		}
		first = cmp.Or(first, text)
	}
	return first, nil
}

// extend adds to data, which began at offset, until it has size bytes or there are no more.
func (read fruReader) extend(data []byte, offset, size int) ([]byte, error) {
	for len(data) < size {
		more, err := read(offset + len(data))
		if len(more) == 0 {
			return data, err
		}
		data = append(data, more...)
	}
	return data, nil
}

// read fetches no more of the area than it must, since each piece costs a round trip.
func (p fruLocation) read(read fruReader, offset int) (string, error) {
	const endOfFields = 0xC1
	var area []byte
	var err error
	for at, field := p.start, 0; ; field++ {
		area, err = read.extend(area, offset, at+1)
		if len(area) <= at || area[at] == endOfFields {
			return "", err
		}
		end := at + 1 + int(area[at]&0x3F)
		if end > 8*int(area[1]) {
			return "", nil
		}
		if field == p.field {
			area, err = read.extend(area, offset, end)
			if len(area) < end {
				return "", err
			}
			return strings.Trim(decodeField(area[at]>>6, area[at+1:end]), " \x00"), nil
		}
		at = end
	}
}

func decodeField(encoding byte, data []byte) string {
	const binary, bcd, sixBit = 0, 1, 2
	var text []rune
	switch encoding {
	case binary:
		return hex.EncodeToString(data)
	case bcd:
		const digits = "0123456789 -.???"
		for _, b := range data {
			text = append(text, rune(digits[b>>4]), rune(digits[b&0x0F]))
		}
	case sixBit:
		bits, count := 0, 0
		for _, b := range data {
			bits |= int(b) << count
			for count += 8; count >= 6; count -= 6 {
				text = append(text, ' '+rune(bits&0x3F))
				bits >>= 6
			}
		}
	default: // Latin-1
		for _, b := range data {
			text = append(text, rune(b))
		}
	}
	return string(text)
}
