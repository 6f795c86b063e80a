//go:build peers

// Package postgres runs a real PostgreSQL on loopback for tests, as an unprivileged user.
package postgres

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const (
	// Password is every role's. It needs escaping in a URL.
	Password = "hunter/2@#swordfish"

	nobody = 65534
)

// Admin is the superuser. Alice and Bob are members of the role "ops". Eve is not.
const (
	Admin = "admin"
	Alice = "alice"
	Bob   = "bob"
	Eve   = "eve"
)

// Server is a cluster of its own, in a temporary folder.
type Server struct {
	Endpoint string // host:port

	t         testing.TB
	bin, dir  string
	process   *os.Process
	ended     chan struct{}
	databases atomic.Int32
}

// Start returns a server that is serving. It is stopped and removed when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	require.NotEmpty(t, found, "apt-get install postgresql")
	// The server's user could not reach t.TempDir.
	dir, err := os.MkdirTemp("", "rackhand-postgres-")
	require.NoError(t, err)
	s := &Server{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir}
	t.Cleanup(func() { s.Crash(); os.RemoveAll(dir) })
	secret := filepath.Join(dir, "password")
	require.NoError(t, os.WriteFile(secret, []byte(Password), 0o600))
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, nobody, nobody))
		require.NoError(t, os.Chown(secret, nobody, nobody))
	}
	out, err := s.command("initdb", "-D", "data", "-U", Admin, "--pwfile", secret, "-A",
		"scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", out)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.Endpoint = l.Addr().String()
	l.Close()
	s.Resume()
	s.Exec("postgres", fmt.Sprintf(`CREATE ROLE ops; CREATE ROLE eve LOGIN PASSWORD '%s';
		CREATE ROLE alice LOGIN PASSWORD '%[1]s' IN ROLE ops; CREATE ROLE bob LOGIN PASSWORD '%[1]s' IN ROLE ops`,
		Password))
	return s
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Resume starts the server again after Crash.
func (s *Server) Resume() {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Endpoint)
	cmd := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-B", "16MB")
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(s.t, cmd.Start())
	ended := make(chan struct{})
	s.process, s.ended = cmd.Process, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), s.URL(Admin, "postgres"))
		if err == nil {
			conn.Close(context.Background())
			return
		}
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.t.Fatalf("PostgreSQL did not start: %v\n%s", err, text)
		}
	}
}

// Crash stops the server at once, with no checkpoint.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT)
		<-s.ended
		s.process = nil
	}
}

// NewDatabase makes an empty database that the role "ops" owns, and returns its name.
func (s *Server) NewDatabase() string {
	name := fmt.Sprint("db", s.databases.Add(1))
	s.Exec("postgres", `CREATE DATABASE `+name+` OWNER ops`)
	return name
}

// URL is how a role reaches a database.
func (s *Server) URL(role, database string) string {
	return (&url.URL{
		Scheme: "postgres", User: url.UserPassword(role, Password), Host: s.Endpoint, Path: database,
	}).String()
}

// Exec runs statements as the superuser, and returns how many rows the last one found or changed.
func (s *Server) Exec(database, statements string) int64 {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL(Admin, database))
	require.NoError(s.t, err)
	defer conn.Close(context.Background())
	tag, err := conn.Exec(context.Background(), statements)
	require.NoError(s.t, err)
	return tag.RowsAffected()
}
