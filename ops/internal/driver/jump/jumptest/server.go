// Package jumptest is a jump host inside the test's own process. It forwards only to loopback.
package jumptest

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/relay"
)

// Server is a running jump host. Set its fields before the first connection.
type Server struct {
	Hop     inventory.Hop // all that a login needs
	HostKey ssh.PublicKey
	// Names are host names that only it can resolve.
	Names  map[string]string
	Forbid bool // it refuses to forward
	// Run stands for a command, and returns its exit status. By default, every command is the relay.
	Run func(command string, channel ssh.Channel) uint32

	Connections, Logins, Commands atomic.Int32

	config *ssh.ServerConfig
	mu     sync.Mutex
	down   bool
	conns  []*freezable
}

// Start runs a server until the test ends. It takes the user ops.
func Start(t testing.TB) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	dir := t.TempDir()
	host, login := newKey(t, filepath.Join(dir, "host")), newKey(t, filepath.Join(dir, "id"))
	s := &Server{
		Hop: inventory.Hop{
			Address: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, User: "ops",
			Key: filepath.Join(dir, "id"), KnownHosts: filepath.Join(dir, "known_hosts"),
		},
		HostKey: host.PublicKey(),
		Run: func(command string, channel ssh.Channel) uint32 {
			serve := relay.Serve
			if strings.HasSuffix(command, " --listen") {
				serve = relay.ServeInbound
			}
			_ = serve(context.Background(), channel, channel)
			return 0
		},
		config: &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if meta.User() != "ops" || !bytes.Equal(key.Marshal(), login.PublicKey().Marshal()) {
				return nil, errors.New("refused")
			}
			return &ssh.Permissions{}, nil
		}},
	}
	s.config.AddHostKey(host)
	pin := "[127.0.0.1]:" + strconv.Itoa(s.Hop.Port) + " " + string(ssh.MarshalAuthorizedKey(s.HostKey))
	require.NoError(t, os.WriteFile(s.Hop.KnownHosts, []byte(pin), 0o600))
	t.Cleanup(func() { listener.Close(); s.SetDown(true) })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(&freezable{Conn: conn})
		}
	}()
	return s
}

func newKey(t testing.TB, path string) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return signer
}

// SetDown ends every connection and turns new ones away, or stops doing so.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	if down {
		for _, conn := range s.conns {
			conn.Close()
		}
	}
}

// Freeze silences the present connections without ending them, as a change of network does.
func (s *Server) Freeze() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.frozen.Store(true)
	}
}

type freezable struct {
	net.Conn
	frozen atomic.Bool
}

func (f *freezable) Write(p []byte) (int, error) {
	if f.frozen.Load() {
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func (s *Server) serve(conn *freezable) {
	defer conn.Close()
	s.Connections.Add(1)
	s.mu.Lock()
	down := s.down
	s.conns = append(s.conns, conn)
	s.mu.Unlock()
	if down {
		_, _ = io.WriteString(conn, "SSH-2.0-going_down\r\nthis is no packet, so the client gives up at once")
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	_, channels, requests, err := ssh.NewServerConn(conn, s.config)
	if err != nil {
		return
	}
	s.Logins.Add(1)
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() == "session" {
			go s.session(offer)
		} else {
			go s.forward(offer)
		}
	}
}

func (s *Server) session(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	var exec struct{ Command string }
	if request := <-requests; request != nil && ssh.Unmarshal(request.Payload, &exec) == nil {
		s.Commands.Add(1)
		_ = request.Reply(true, nil)
		_, _ = channel.SendRequest("exit-status", false,
			ssh.Marshal(struct{ Status uint32 }{s.Run(exec.Command, channel)}))
	}
}

func (s *Server) forward(offer ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(offer.ExtraData(), &to)
	if address, ok := s.Names[to.Host]; ok {
		to.Host = address
	}
	if s.Forbid || !net.ParseIP(to.Host).IsLoopback() {
		_ = offer.Reject(ssh.Prohibited, "open failed")
		return
	}
	target, err := net.Dial("tcp", net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer target.Close()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(target, channel); target.Close() }()
	_, _ = io.Copy(channel, target)
}
