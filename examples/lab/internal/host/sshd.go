package host

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"

	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// sshd is a boot's SSH server.
type sshd struct {
	system *system

	mu     sync.Mutex
	booted bool
	stop   func() // nil when it isn't serving
}

func (d *sshd) start() {
	d.mu.Lock()
	d.booted = true
	d.mu.Unlock()
	d.restart()
}

// restart drops every connection, and listens again if the host should.
func (d *sshd) restart() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop != nil {
		d.stop()
		d.stop = nil
	}
	dead, _ := d.system.host.fault("ssh-dead")
	if !d.booted || dead && d.system.root != d.system.host.ramRoot || d.system.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(d.system.ctx)
	var tasks sync.WaitGroup
	d.stop = func() { cancel(); tasks.Wait() }
	listener, err := net.Listen("tcp", d.system.host.config.Address)
	tasks.Go(func() {
		for err != nil { // something else may have borrowed the port while the host was off
			if !sleep(ctx, 50*time.Millisecond) {
				return
			}
			listener, err = net.Listen("tcp", d.system.host.config.Address)
		}
		tasks.Go(func() { <-ctx.Done(); listener.Close() })
		for ctx.Err() == nil {
			if socket, err := listener.Accept(); err == nil {
				tasks.Go(func() { d.serve(ctx, socket) })
			} else {
				sleep(ctx, 50*time.Millisecond)
			}
		}
	})
}

func (d *sshd) serverConfig() *ssh.ServerConfig {
	c, denied := d.system.host.config, errors.New("permission denied")
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !slices.ContainsFunc(d.system.authorized, func(k ssh.PublicKey) bool {
				return bytes.Equal(key.Marshal(), k.Marshal())
			}) {
				return nil, denied
			}
			return nil, nil
		},
	}
	if c.Password != "" {
		config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			if subtle.ConstantTimeCompare(password, []byte(c.Password)) != 1 {
				return nil, denied
			}
			return nil, nil
		}
	}
	config.AddHostKey(d.system.host.signer())
	return config
}

func (d *sshd) serve(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	_, channels, requests, err := ssh.NewServerConn(socket, d.serverConfig())
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.Prohibited, "the lab forwards nothing")
		} else if channel, requests, err := offer.Accept(); err == nil {
			go d.session(channel, requests)
		}
	}
}

func (d *sshd) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	begun, tty := false, pty{channel: channel}
	for request := range requests {
		if shell := !begun && request.Type == "shell" && tty.terminal != nil; shell || tty.resize(request) {
			_ = request.Reply(true, nil)
			if shell {
				begun = true
				go tty.shell(d.system)
			}
			continue
		}
		var exec struct{ Command string }
		ok := !begun && request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
		_ = request.Reply(ok, nil)
		if ok {
			begun = true
			go d.exec(channel, exec.Command)
		}
	}
}

// exec runs a command as the leader of a new process group. As with OpenSSH, it outlives its connection.
func (d *sshd) exec(channel ssh.Channel, command string) {
	defer channel.Close()
	stdin, feed, err := newInput()
	if err != nil {
		fmt.Fprintln(channel.Stderr(), err)
		return
	}
	defer stdin.Close()
	go func() {
		_, _ = io.Copy(feed, channel)
		feed.Close()
	}()
	login := d.system.login(stdin, &serial{w: channel}, &serial{w: channel.Stderr()})
	status := login.spawn([]string{"sh", "-c", command})
	if d.system.ctx.Err() == nil {
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}
}

// serial lets several processes write to one stream.
type serial struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *serial) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
