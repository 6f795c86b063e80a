package host

import (
	"errors"
	"strings"
)

func init() { programs["ipmitool"] = ipmitool }

// ipmitool reaches the machine's own BMC, and can only restart it.
func ipmitool(c *call, args []string) error {
	restart := c.system.host.config.RestartBMC
	if restart == nil || strings.Join(args, " ") != "mc reset cold" {
		return errors.New("the lab has only: ipmitool mc reset cold")
	}
	restart()
	return c.println("Sent cold reset command to MC")
}
