//go:build peers

package pool_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/bind"
	"github.com/rackhand/rackhand/ops/internal/test/peers/haproxy"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// onOpenSSH writes a script and runs it, which fails if another test forks in between. So none may run in parallel.
func onOpenSSH(t *testing.T, options ...string) site {
	server, local := sshd.New(t, sshd.Config{Options: options}), here(t)
	server.Start()
	local.write(t, "known_hosts", server.KnownHostsLine())
	node := fmt.Sprintf("  - {name: lb, address: %s, ssh: {user: %s, port: %d, known_hosts: known_hosts, key: %q}}\n",
		server.Address, sshd.User, server.Port, server.KeyFile())
	return site{server.Home(), func(keys string, args ...any) pool.Driver {
		return load(t, local.dir, node, "on: lb, "+fmt.Sprintf(keys, args...))
	}}
}

func TestPeerFilesOnANode(t *testing.T) {
	conformOnFiles(t, func(t *testing.T) site { return onOpenSSH(t) })
}

func TestPeerSocketsOnANode(t *testing.T) {
	s, port := onOpenSSH(t, "DisableForwarding no"), greet(t, web1, web2, web6)
	proxy, names := haproxy.Start(t, haproxy.Config{}), bind.Start(t, bind.Config{})
	require.NoError(t, os.Symlink(proxy.Socket(), s.path("admin.sock")))
	conform(t, 0, func() pool.Driver { return s.open(proxyKeys+", port: %d", "admin.sock", port) })
	assert.Len(t, in(t, s.open(proxyKeys, proxy.StatsEndpoint())), 2)
	conform(t, time.Second, func() pool.Driver {
		return s.open("%s", dnsKeys(names.Endpoint(), "api.dc1.example", bind.Key, bind.Secret))
	})

	closed := onOpenSSH(t)
	fails(t, listError(t, closed.open(proxyKeys, proxy.StatsEndpoint())), fault.Permanent, "allow forwarding")
	assert.ErrorContains(t, listError(t, closed.open(proxyKeys, proxy.Socket())), "forwarding")
	proxy.Stop()
	fails(t, listError(t, s.open(proxyKeys, proxy.Socket())), fault.Transient, "nothing listens there")
	fails(t, listError(t, s.open(proxyKeys, proxy.StatsEndpoint())), fault.Transient, "refused")
}

func owner(t *testing.T, path string) (uid, gid int) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

func TestPeerHostsKeepsItsOwner(t *testing.T) {
	local := here(t)
	local.write(t, "api.hosts", "")
	require.NoError(t, os.Chown(local.path("api.hosts"), 64001, 64002))
	require.NoError(t, local.open(hostsKeys).Add(t.Context(), web1))
	uid, gid := owner(t, local.path("api.hosts"))
	assert.Equal(t, []int{64001, 64002}, []int{uid, gid})

	// A login that is not root is told beforehand.
	s := onOpenSSH(t)
	d, file := s.open(hostsKeys), s.path("api.hosts")
	s.write(t, "api.hosts", "")
	fails(t, listError(t, d), fault.Permanent, "may not read and write")
	require.NoError(t, os.Chmod(file, 0o666))
	fails(t, listError(t, d), fault.Permanent, "would change its owner")
	uid, _ = owner(t, s.dir)
	require.NoError(t, os.Chown(file, uid, 0))
	fails(t, listError(t, d), fault.Permanent, "not in its group")
	require.NoError(t, os.Mkdir(s.path("roots"), 0o755))
	fails(t, listError(t, s.open("driver: hosts, name: api, file: roots/hosts")), fault.Permanent, "not writable")
}
