package haproxy

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
)

// Add makes the server ready, after giving the backend one at its address if need be.
func (d *Driver) Add(ctx context.Context, s pool.Server) error {
	all, err := d.servers(ctx)
	if err != nil {
		return err
	}
	if len(d.serversAt(all, s)) == 0 {
		if err := d.ensureServer(ctx, all, s); err != nil {
			return err
		}
		if all, err = d.servers(ctx); err != nil {
			return err
		}
	}
	own := d.serversAt(all, s)
	for _, v := range own {
		if v.checksOff { // as they are on a server that was added at run time
			if err := d.execute(ctx, "enable health", d.path(v.Name)); err != nil {
				return err
			}
		}
	}
	if err := d.move(ctx, own, func(v server) bool { return !v.In }, "ready"); err != nil {
		return err
	}
	if err := d.forgetOldChecks(ctx, own); err != nil {
		return err
	}
	if all, err = d.servers(ctx); err != nil {
		return err
	}
	own = d.serversAt(all, s)
	if len(own) == 0 || slices.ContainsFunc(own, func(v server) bool { return !v.In || v.checksOff }) {
		return fmt.Errorf("HAProxy took the commands, but backend %s has no ready server at %s",
			d.pool.Backend, s.Address)
	}
	return nil
}

// forgetOldChecks makes servers that have just left maintenance pass a new health check. HAProxy takes
// them to be up, and shows that they are yet to be checked as one step from down: "UP 1/3". With
// "fall 1" there is no such step, so they would look like servers that have passed.
func (d *Driver) forgetOldChecks(ctx context.Context, before []server) error {
	for _, v := range before {
		if v.In || v.Draining || !v.checked {
			continue
		}
		stats, err := d.stats(ctx, []server{v})
		if err != nil {
			return err
		}
		if stats[0]["check_fall"] == "1" {
			if err := d.execute(ctx, "set server", d.path(v.Name), "health", "down"); err != nil {
				return err
			}
		}
	}
	return nil
}

// serversAt picks the servers that point at s. If s has a host name, we accept the address that HAProxy resolved.
func (d *Driver) serversAt(all []server, s pool.Server) []server {
	_, hostName := roster.IP(s)
	return slices.DeleteFunc(slices.Clone(all), func(v server) bool {
		if hostName != nil {
			return !d.nodes.Owns(s, v.PoolEntry)
		}
		return !fleet.SameHost(v.Address, s.Address)
	})
}

// ensureServer corrects the address of the server that has the node's name, or else creates one.
func (d *Driver) ensureServer(ctx context.Context, all []server, s pool.Server) error {
	ip, err := roster.IP(s)
	if err != nil {
		return fmt.Errorf("backend %s has no server %q, and to add one takes an IP address, not %q; put it in HAProxy's configuration",
			d.pool.Backend, s.Name, s.Address)
	}
	i := slices.IndexFunc(all, func(v server) bool { return v.Name == s.Name })
	if i < 0 {
		return d.create(ctx, all, s.Name, ip.String())
	}
	if v := all[i]; (v.In || v.Draining) && !d.nodes.Owns(s, v.PoolEntry) {
		return fmt.Errorf("server %s sends traffic to %s, which is node %s; correct HAProxy's configuration",
			d.path(v.Name), v.Address, d.nodes.Holder(v.Address))
	}
	answer, err := d.query(ctx, "set server", d.path(s.Name), "addr", ip.String())
	if err == nil && answer != "" && !strings.Contains(answer, "change") {
		return d.refused("set server "+d.path(s.Name)+" addr", answer)
	}
	return err
}

func (d *Driver) create(ctx context.Context, others []server, name, ip string) error {
	// A server added at run time inherits nothing from default-server.
	options := strings.Fields(d.pool.Options)
	if slices.ContainsFunc(others, func(v server) bool { return v.ssl }) && !slices.Contains(options, "ssl") {
		return fmt.Errorf("backend %s speaks TLS to its servers, which one added at run time would not; put %s in HAProxy's configuration, or ssl in the pool's options",
			d.pool.Backend, name)
	}
	port := d.pool.Port
	if port == 0 {
		port = shared(others, func(v server) int { return v.port })
	}
	if port == 0 {
		return fmt.Errorf("backend %s has no server %s, and no one port that its servers share; set the pool's port",
			d.pool.Backend, name)
	}
	// HAProxy takes the last colon for the port's, so IPv6 needs no brackets.
	args := []string{d.path(name), ip + ":" + strconv.Itoa(port), "check"}
	if checkPort := shared(others, func(v server) int { return v.checkPort }); checkPort != 0 {
		args = append(args, "port", strconv.Itoa(checkPort))
	}
	if weight := leastWeight(others); weight > 1 {
		args = append(args, "weight", strconv.Itoa(weight))
	}
	command, err := spell("add server", args)
	if err != nil {
		return err
	}
	// The inventory has checked the options. They come last, so that they win.
	answer, err := d.send(ctx, strings.Join(append([]string{command}, options...), " "))
	switch {
	case err != nil || strings.Contains(answer, "New server registered"):
		return err
	case strings.Contains(answer, "dynamic load balancing"):
		return fmt.Errorf("backend %s has a static balance algorithm, so HAProxy adds no server at run time; put %s in its configuration, or use roundrobin, leastconn or hash-type consistent",
			d.pool.Backend, name)
	}
	return d.refused("add server "+d.path(name), answer)
}

// shared is the value that all the servers have, or zero.
func shared(servers []server, value func(server) int) int {
	if len(servers) == 0 || slices.ContainsFunc(servers, func(v server) bool { return value(v) != value(servers[0]) }) {
		return 0
	}
	return value(servers[0])
}

// leastWeight is the lowest configured weight that takes traffic, or zero. HAProxy's default of 1 would starve a
// server among others that have 100.
func leastWeight(servers []server) (least int) {
	for _, v := range servers {
		if v.weight > 0 && (least == 0 || v.weight < least) {
			least = v.weight
		}
	}
	return least
}
