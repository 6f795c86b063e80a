//go:build peers

package postgres

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// Pooler puts a PgBouncer with that pool_mode before the server, for Alice, and returns its host:port.
func (s *Server) Pooler(mode string) string {
	const program = "/usr/sbin/pgbouncer"
	require.FileExists(s.t, program, "apt-get install pgbouncer")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	l.Close()
	_, serverPort, _ := net.SplitHostPort(s.Endpoint)
	port := l.Addr().(*net.TCPAddr).Port
	file := filepath.Join(s.dir, fmt.Sprint("pooler", port))
	require.NoError(s.t, os.WriteFile(file+".users", fmt.Appendf(nil, "%q %q\n", Alice, Password), 0o644))
	require.NoError(s.t, os.WriteFile(file, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s.users
pool_mode = %s
`, serverPort, port, file, mode), 0o644))
	cmd := s.command("postgres", file) // for its user and folder
	cmd.Path, cmd.Args[0] = program, program
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	require.Eventually(s.t, func() bool {
		conn, err := net.Dial("tcp", l.Addr().String())
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond)
	return l.Addr().String()
}
