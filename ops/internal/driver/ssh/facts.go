package ssh

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var factsScript = lazyScript("facts")

// Facts asks the running system about itself. It changes nothing. The login and the answer each get the SSH time-out.
func (h *Host) Facts(ctx context.Context) (fleet.Host, error) {
	c, _, _, err := h.connection(ctx)
	if err != nil {
		return fleet.Host{}, err
	}
	h.pool.release(c)
	// If that connection is dead, the new login's own time-out comes first, and gives the better message.
	bounded, cancel := context.WithTimeout(ctx, h.node.Timeouts.SSH+time.Second)
	defer cancel()
	out, err := h.capture(bounded, request{body: factsScript()})
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fault.Errorf(fault.Transient, "SSH %s did not answer within %s", h.node.Address, h.node.Timeouts.SSH)
	}
	if err != nil {
		return fleet.Host{}, err
	}
	facts := fields(out, " ")
	host := fleet.Host{
		Identity: fleet.Identity{UUID: facts["uuid"], Serial: facts["serial"]}.Usable(),
		BootID:   facts["boot"],
		Kernel:   facts["kernel"],
		Mark:     facts["mark"],
		MarkedAs: facts["node"],
		Degraded: degradedArrays(out),
	}
	host.CPUs, _ = strconv.Atoi(facts["cpus"])
	host.CPUs += countCPUs(facts["online"])
	if _, err := fmt.Sscanf(facts["memory"], "MemTotal: %d kB", &host.Memory); err == nil {
		host.Memory <<= 10
	}
	return host, nil
}

// countCPUs reads one of the kernel's lists, such as 0-3,8.
func countCPUs(list string) (count int) {
	for item := range strings.SplitSeq(list, ",") {
		var first, last int
		switch n, _ := fmt.Sscanf(item, "%d-%d", &first, &last); n {
		case 1:
			count++
		case 2:
			count += last - first + 1
		}
	}
	return count
}

var markScript = lazyScript("mark")

// Mark records on the machine which store manages it, and as which node. If two stores mark it at once, one wins. It
// returns the store that is recorded afterwards. With take, that is always this one.
func (h *Host) Mark(ctx context.Context, storeID string, take bool) (owner string, err error) {
	body := assign("rh_store", storeID, "rh_name", h.node.Name, "rh_seal", rand.Text(), "rh_take", "")
	if take {
		body += assign("rh_take", "1")
	}
	out, err := h.capture(ctx, request{asLogin: true, keepsState: true, body: body + markScript()})
	if err != nil {
		return "", fmt.Errorf("writing ~/.rackhand/mark: %w", err)
	}
	return fields(out, " ")["store"], nil
}

// HasKeyOf reports whether the host shows the key that known_hosts has for another address.
func (h *Host) HasKeyOf(ctx context.Context, address string) bool {
	known, err := h.lookUp([]string{knownName(address, strconv.Itoa(h.to().Port))})
	if err != nil {
		return false
	}
	shown, err := h.Scan(ctx)
	if err != nil {
		return false
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(shown.Key))
	return err == nil && among(known.keys, key)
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
