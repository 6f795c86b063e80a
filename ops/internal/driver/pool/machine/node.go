package machine

import (
	"context"
	"net"
	"path"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// Node is a node of the inventory. Scripts and relative paths start in the login's home.
type Node struct {
	SSH  *ssh.Pool
	Node *inventory.Node
}

// Output implements Machine.
func (n Node) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return n.SSH.Host(n.Node).Output(ctx, script, env)
}

// Feed implements Machine.
func (n Node) Feed(ctx context.Context, script string, env map[string]string, input string) error {
	return n.SSH.Host(n.Node).Run(ctx, ssh.Command{Script: script, Env: env, Stdin: strings.NewReader(input)})
}

// Dial implements Machine.
func (n Node) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network == "unix" && !path.IsAbs(address) { // sshd would start from its own folder
		home, err := n.Output(ctx, "pwd", nil)
		if err != nil {
			return nil, err
		}
		address = path.Join(strings.TrimSuffix(home, "\n"), address)
	}
	return n.SSH.Host(n.Node).DialContext(ctx, network, address)
}
