package haproxy

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Bits of srv_admin_state and srv_check_state, from HAProxy's management guide.
const (
	forcedMaint = 0x01
	forcedDrain = 0x08
	// These come from a tracked server, or from a name that doesn't resolve. "set server" doesn't clear them.
	imposedOut = 0x02 | 0x10 | 0x20

	checkConfigured = 0x02
	checkEnabled    = 0x04
)

// Values of srv_op_state in which a server gets no new traffic.
const (
	stopped  = "0"
	stopping = "3"
)

// server is a line of "show servers state".
type server struct {
	fleet.PoolEntry
	backendID       string
	port, checkPort int
	weight          int // as configured
	// checked says that it has a health check, and checksOff that this is not running.
	checked, checksOff bool
	ssl                bool
}

// servers reads the backend.
func (d *Driver) servers(ctx context.Context) ([]server, error) {
	answer, err := d.query(ctx, "show servers state", d.pool.Backend)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(answer, "Can't find backend") {
		return nil, fmt.Errorf("HAProxy at %s has no backend %s", d.pool.Socket, d.pool.Backend)
	}
	rows, ok := table(strings.TrimPrefix(answer, "1\n"), " ", "be_id", "srv_name", "srv_addr", "srv_admin_state")
	if !ok || !numeric(rows, "srv_admin_state") {
		return nil, d.refused("show servers state "+d.pool.Backend, answer)
	}
	servers := make([]server, len(rows))
	for i, r := range rows {
		admin := r.number("srv_admin_state") & (forcedMaint | forcedDrain)
		servers[i] = server{
			PoolEntry: fleet.PoolEntry{
				Name: r["srv_name"], Address: r["srv_addr"], In: admin == 0, Draining: admin == forcedDrain,
			},
			backendID: r["be_id"],
			port:      r.number("srv_port"),
			checkPort: r.number("srv_check_port"),
			weight:    r.number("srv_iweight"),
			checked:   r.number("srv_check_state")&checkConfigured != 0,
			checksOff: r.number("srv_check_state")&(checkConfigured|checkEnabled) == checkConfigured,
			ssl:       r["srv_use_ssl"] == "1",
		}
		if servers[i].Address == "-" {
			servers[i].Address = ""
		}
		if servers[i].In {
			servers[i].Health = health(r)
		}
	}
	return servers, nil
}

// health is what a line of "show servers state" says. Whether a check has passed shows only in the statistics.
func health(r row) fleet.EntryHealth {
	const running = checkConfigured | checkEnabled
	switch {
	case r["srv_uweight"] == "0", r.number("srv_admin_state")&imposedOut != 0:
		return fleet.EntryDisabled
	case r["srv_op_state"] == stopped, r["srv_op_state"] == stopping:
		return fleet.EntryDown
	case r.number("srv_check_state")&running == running:
		return fleet.EntryUnsure
	}
	return ""
}

// readChecks finds out which of the servers that HAProxy takes to be up have passed their last check.
func (d *Driver) readChecks(ctx context.Context, servers []server) error {
	if !slices.ContainsFunc(servers, func(s server) bool { return s.Health == fleet.EntryUnsure }) {
		return nil
	}
	stats, err := d.stats(ctx, servers)
	for i, r := range stats {
		// A check under way puts a star before the last one's result, which is INI if there was none.
		passed := r["status"] == "UP" && strings.TrimPrefix(r["check_status"], "* ") != "INI"
		if passed && servers[i].Health == fleet.EntryUnsure {
			servers[i].Health = fleet.EntryUp
		}
	}
	return err
}

// stats returns each server's line of "show stat".
func (d *Driver) stats(ctx context.Context, servers []server) ([]row, error) {
	// By number, since a frontend may have the backend's name. 4 selects servers, and -1 all of them.
	answer, err := d.query(ctx, "show stat", servers[0].backendID, "4", "-1")
	if err != nil {
		return nil, err
	}
	rows, ok := table(answer, ",", "svname", "qcur", "scur")
	if !ok || !numeric(rows, "qcur", "scur") {
		return nil, d.refused("show stat", answer)
	}
	byName := make(map[string]row, len(rows))
	for _, r := range rows {
		byName[r["svname"]] = r
	}
	stats := make([]row, len(servers))
	for i, s := range servers {
		stats[i] = byName[s.Name]
		if stats[i] == nil {
			return nil, fault.Errorf(fault.Transient, "HAProxy has no statistics for %s; was it just reloaded?",
				d.path(s.Name))
		}
	}
	return stats, nil
}

// connections counts what the servers have open and queued.
func (d *Driver) connections(ctx context.Context, servers []server) (int, error) {
	stats, err := d.stats(ctx, servers)
	count := 0
	for _, r := range stats {
		count += r.number("scur") + r.number("qcur")
	}
	return count, err
}

// row is a line of a table, by the names of its columns, which vary with the version.
type row map[string]string

func (r row) number(column string) int {
	n, _ := strconv.Atoi(r[column])
	return n
}

// numeric reports whether every row has a number in those columns, where a zero must not come from a misreading.
func numeric(rows []row, columns ...string) bool {
	for _, r := range rows {
		for _, column := range columns {
			if _, err := strconv.Atoi(r[column]); err != nil {
				return false
			}
		}
	}
	return true
}

func table(text, separator string, needed ...string) (rows []row, ok bool) {
	lines := strings.Split(text, "\n")
	header, ok := strings.CutPrefix(lines[0], "# ")
	columns := strings.Split(header, separator)
	if !ok || slices.ContainsFunc(needed, func(c string) bool { return !slices.Contains(columns, c) }) {
		return nil, false
	}
	for _, line := range lines[1:] {
		r, cells := row{}, strings.Split(line, separator)
		for i := range min(len(cells), len(columns)) {
			r[columns[i]] = cells[i]
		}
		if slices.ContainsFunc(needed, func(c string) bool { _, has := r[c]; return !has }) {
			return nil, false
		}
		rows = append(rows, r)
	}
	return rows, true
}
