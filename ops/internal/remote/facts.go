package remote

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

var factsScript = evaluated(script("facts"))

// Facts asks the running system about itself. It changes nothing.
func (h *Host) Facts(ctx context.Context) (fleet.Host, error) {
	out, err := h.capture(ctx, request{body: factsScript})
	if err != nil {
		return fleet.Host{}, err
	}
	facts := fields(out, " ")
	host := fleet.Host{
		Identity: fleet.Identity{UUID: facts["uuid"], Serial: facts["serial"]}.Usable(),
		BootID:   facts["boot"],
		Mark:     facts["mark"],
	}
	host.CPUs, _ = strconv.Atoi(facts["cpus"])
	if _, err := fmt.Sscanf(facts["memory"], "MemTotal: %d kB", &host.Memory); err == nil {
		host.Memory <<= 10
	}
	return host, nil
}

// SetMark notes on the node which store manages it (R10).
func (h *Host) SetMark(ctx context.Context, storeID string) error {
	return h.upload(ctx, request{asLogin: true, prelude: "umask 077; "}, ".rackhand/mark", 0o600, strings.NewReader(storeID+"\n"))
}

// fields reads lines that each hold a name and a value.
func fields(text, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, separator)
		values[name] = strings.TrimSpace(fleet.Clean(value))
	}
	return values
}
