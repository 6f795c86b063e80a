package inventory

import (
	"bytes"
	_ "embed"
	"strconv"
	"strings"
)

//go:embed starter.yaml
var starter []byte

// Starter returns the commented inventory that "rackhand init" writes. A name that is not valid for an inventory is
// replaced.
func Starter(name string) []byte {
	name = strings.ToValidUTF8(name, "")
	if checkInventoryName(name) != nil {
		name = "dc1"
	}
	if checkName(name) != nil || strings.EqualFold(name, "null") {
		name = strconv.Quote(name)
	}
	return bytes.Replace(starter, []byte("name: dc1"), []byte("name: "+name), 1)
}
