package redfish

import (
	"crypto/sha256"
	"net"
	"strings"
)

// MAC is the BMC's own.
func (s *Server) MAC() string {
	sum := sha256.Sum256([]byte(s.config.Address))
	return append(net.HardwareAddr{0x06}, sum[:5]...).String()
}

// identify adds to the root what it tells anyone who asks, which differs by vendor.
func (s *Server) identify(root object) {
	var serials []string
	s.mu.Lock()
	for _, y := range s.systems {
		serials = append(serials, y.Serial)
	}
	s.mu.Unlock()
	switch {
	case len(serials) != 1, s.has(faultRootBare):
	case s.has(faultRootDell):
		root["Vendor"] = "Dell"
		root["Oem"] = object{"Dell": object{"ServiceTag": serials[0], "ManagerMACAddress": s.MAC()}}
	case s.has(faultRootHPE):
		root["Vendor"] = "HPE"
		root["Oem"] = object{"Hpe": object{"Manager": []object{{"HostName": "ILO" + serials[0]}}}}
	case s.has(faultRootSupermicro):
		root["UUID"] = "00000000-0000-0000-0000-" + strings.ToUpper(strings.ReplaceAll(s.MAC(), ":", ""))
		root["Oem"] = object{"Supermicro": object{}}
	default:
		root["ServiceIdentification"] = serials[0]
	}
}
