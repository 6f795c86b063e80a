//go:build linux

package etcd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

func labServer(t *testing.T, n *inventory.Node) *server {
	pem, err := os.ReadFile(n.SSH.Key)
	require.NoError(t, err)
	key, err := ssh.ParsePrivateKey(pem)
	require.NoError(t, err)
	hostKeys, err := knownhosts.New(n.SSH.KnownHosts)
	require.NoError(t, err)
	config := &ssh.ClientConfig{User: n.SSH.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: hostKeys}
	var client *ssh.Client
	require.Eventually(t, func() bool {
		client, err = ssh.Dial("tcp", net.JoinHostPort(n.Address, strconv.Itoa(n.SSH.Port)), config)
		return err == nil
	}, wait, 50*time.Millisecond)
	t.Cleanup(func() { client.Close() })

	s := &server{
		Node: cluster.Node{Name: n.Name, Address: n.Address, Progress: func(text string) { t.Log(n.Name + ": " + text) }},
	}
	s.Ask = func(_ context.Context, script string, env map[string]string) (string, error) {
		session, err := client.NewSession()
		if err != nil {
			return "", err
		}
		defer session.Close()
		for name, value := range env {
			script = fmt.Sprintf("export %s='%s'\n%s", name, strings.ReplaceAll(value, "'", `'\''`), script)
		}
		var stderr bytes.Buffer
		session.Stderr = &stderr
		out, err := session.Output(script)
		if err != nil || stderr.Len() > 0 && strings.Contains(stderr.String(), "not found") {
			return "", fmt.Errorf("%w: %s", err, stderr.String())
		}
		return string(out), nil
	}
	s.Run = func(ctx context.Context, script string, env map[string]string) error {
		_, err := s.Ask(ctx, script, env)
		return err
	}
	return s
}

// The lab interprets the default scripts with a closed table of programs, so they are tried there too.
func TestDefaultScriptsRunInTheLab(t *testing.T) {
	t.Parallel()
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{
		{Name: "n1", Keys: "cluster: main", On: true}, {Name: "n2", Keys: "cluster: main", On: true},
	}})
	require.NoError(t, err)
	t.Cleanup(func() { rack.Close() })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	r := &rig{driver: New(inv.Clusters["main"], &dial.Direct{}).(*driver), t: t, ctx: ctx, known: cluster.Known{Token: "token"}}
	defer r.Close()
	first, second := labServer(t, inv.Node("n1")), labServer(t, inv.Node("n2"))

	view, err := r.Create(ctx, r.known.Token, first.Node)
	require.NoError(t, err)
	r.remember(view)
	r.join(second)
	r.expect("n1 healthy, n2 healthy")

	require.NoError(t, r.Remove(ctx, r.known, r.idOf(first), first.Progress))
	r.expect("n2 healthy")
	require.NoError(t, r.Stop(ctx, first.Node))
	r.join(first)
	require.DirExists(t, filepath.Join(rack.Path("n1", r.config.DataDir+".old-1"), "member"))

	// A member that boots without a quorum must stop as promptly as any other.
	rack.SetPower("n1", false)
	rack.SetPower("n2", false)
	r.expect("unanswered, n1 stopped, n2 stopped")
	rack.SetPower("n1", true)
	require.Eventually(t, func() bool {
		open, _ := r.listens(ctx, rack.EtcdEndpoint("n1"))
		return open
	}, wait, 50*time.Millisecond)
	r.Observe(ctx, r.known)
	began := time.Now()
	rack.SetPower("n1", false)
	r.expect("unanswered, n1 stopped, n2 stopped")
	require.Less(t, time.Since(began), 5*time.Second)
	rack.SetPower("n1", true)
	rack.SetPower("n2", true)
	r.expect("n1 healthy, n2 healthy")
}
