package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// pgx sends the parameters that it doesn't know to the server, which refuses those that are meant for libpq.
var (
	// needlessParams do no harm when ignored. The store has its own keep-alive.
	needlessParams = []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
		"gssencmode", "gsslib", "gssdelegation",
		"sslcompression", "fallback_application_name", "load_balance_hosts",
	}
	// protectiveParams ask for a check, so they can't be ignored.
	protectiveParams = []string{"sslcrl", "sslcrldir", "requirepeer", "requiressl", "ssl_min_protocol_version"}
)

// takeLibpqParams lets a URL that psql takes be used as it is.
func takeLibpqParams(config *pgx.ConnConfig) error {
	params := config.RuntimeParams
	if params["gssencmode"] == "require" {
		return errors.New("rackhand has no GSSAPI encryption; write sslmode=verify-full in place of gssencmode=require")
	}
	for _, name := range protectiveParams {
		if value := params[name]; value != "" && value != "0" {
			return fmt.Errorf("rackhand can't do what %s asks; take it out of the URL", name)
		}
		delete(params, name)
	}
	for _, name := range needlessParams {
		delete(params, name)
	}
	addresses, err := hostAddresses(config)
	// Names are left to the dialler, since one may be known only beyond a jump host.
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		return []string{cmp.Or(addresses[host], host)}, nil
	}
	return err
}

// hostAddresses pairs each host with its hostaddr. The host's name still counts for TLS.
func hostAddresses(config *pgx.ConnConfig) (map[string]string, error) {
	written := config.RuntimeParams["hostaddr"]
	delete(config.RuntimeParams, "hostaddr")
	if written == "" {
		return nil, nil
	}
	hosts := []string{config.Host}
	for _, f := range config.Fallbacks {
		hosts = append(hosts, f.Host)
	}
	hosts, list := slices.Compact(hosts), strings.Split(written, ",")
	if len(hosts) != len(list) || strings.HasPrefix(config.Host, "/") {
		return nil, errors.New("hostaddr needs one address for each host of the URL; or write the address as the host")
	}
	addresses := map[string]string{}
	for i, host := range hosts {
		addresses[host] = list[i]
	}
	return addresses, nil
}
