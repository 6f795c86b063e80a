// Package input holds what every reader of users' files shares: the encodings and the limits.
package input

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// The limits, which docs/inventory.md lists.
const (
	MaxFileSize = 64 << 20
	MaxNodes    = 100_000
	MaxDepth    = 32
	MaxValues   = 10_000_000 // after aliases, ranges and merging
)

// PlainText undoes what Windows editors do: UTF-16, a byte order mark and CRLF.
func PlainText(data []byte) []byte {
	var utf16 encoding.Encoding
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		utf16 = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		utf16 = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	if utf16 != nil {
		data, _ = utf16.NewDecoder().Bytes(data) // it replaces what it can't decode, and never fails
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	return data
}

// Separators counts the characters that may start a key, a value or an item.
func Separators(data []byte) int {
	count := 0
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			if i+1 == len(data) || data[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}
