package haproxy

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Bits of srv_admin_state and srv_check_state, from HAProxy's management guide.
const (
	forcedMaint = 0x01
	forcedDrain = 0x08

	checkConfigured = 0x02
	checkEnabled    = 0x04
)

// server is a line of "show servers state".
type server struct {
	fleet.PoolEntry
	backendID       string
	port, checkPort int
	checksOff, ssl  bool
}

// servers reads the backend.
func (d *Driver) servers(ctx context.Context) ([]server, error) {
	answer, err := d.ask(ctx, "show servers state", d.pool.Backend)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(answer, "Can't find backend") {
		return nil, fmt.Errorf("HAProxy at %s has no backend %s", d.pool.Socket, d.pool.Backend)
	}
	rows, ok := table(strings.TrimPrefix(answer, "1\n"), " ", "be_id", "srv_name", "srv_addr", "srv_admin_state")
	if !ok {
		return nil, refused("show servers state "+d.pool.Backend, answer)
	}
	servers := make([]server, len(rows))
	for i, r := range rows {
		admin := r.number("srv_admin_state") & (forcedMaint | forcedDrain)
		servers[i] = server{
			PoolEntry: fleet.PoolEntry{Name: r["srv_name"], Address: r["srv_addr"], In: admin == 0, Draining: admin == forcedDrain},
			backendID: r["be_id"],
			port:      r.number("srv_port"),
			checkPort: r.number("srv_check_port"),
			checksOff: r.number("srv_check_state")&(checkConfigured|checkEnabled) == checkConfigured,
			ssl:       r["srv_use_ssl"] == "1",
		}
		if servers[i].Address == "-" {
			servers[i].Address = ""
		}
	}
	return servers, nil
}

// connections counts what the servers have open and queued.
func (d *Driver) connections(ctx context.Context, servers []server) (int, error) {
	// By number, since a frontend may have the backend's name. 4 selects servers, and -1 all of them.
	answer, err := d.ask(ctx, "show stat", servers[0].backendID, "4", "-1")
	if err != nil {
		return 0, err
	}
	rows, ok := table(answer, ",", "svname", "qcur", "scur")
	if !ok {
		return 0, refused("show stat", answer)
	}
	count := 0
	for _, r := range rows {
		if slices.ContainsFunc(servers, func(s server) bool { return s.Name == r["svname"] }) {
			count += r.number("scur") + r.number("qcur")
		}
	}
	return count, nil
}

// row is a line of a table, by the names of its columns, which vary with the version.
type row map[string]string

func (r row) number(column string) int {
	n, _ := strconv.Atoi(r[column])
	return n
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
