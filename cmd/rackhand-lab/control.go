package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/examples/lab"
)

const socketName = "lab.sock"

// A request changes one switch of a running lab, or with no action, only asks.
type request struct {
	Action      string // "power" or "fault"
	Node, Fault string
	On          bool
}

type response struct {
	Error  string
	Faults map[string][]string // the nodes on which each fault is switched on
}

// withSocket names the socket through its open folder, as a socket's path may be only 107 bytes long.
func withSocket(inventory string, use func(address string) error) error {
	dir, err := os.Open(filepath.Dir(inventory))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

type control struct {
	listener *net.UnixListener
	path     string
}

func (c *control) Close() error { return errors.Join(c.listener.Close(), os.Remove(c.path)) }

func serveControl(rack *lab.Rack) (*control, error) {
	c := &control{path: filepath.Join(filepath.Dir(rack.Inventory()), socketName)}
	err := withSocket(rack.Inventory(), func(address string) (err error) {
		c.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", c.path, err)
	}
	c.listener.SetUnlinkOnClose(false)
	if err := os.Chmod(c.path, 0o600); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	go func() {
		for {
			conn, err := c.listener.Accept()
			if err != nil {
				return
			}
			go answer(rack, conn)
		}
	}()
	return c, nil
}

func answer(rack *lab.Rack, conn io.ReadWriteCloser) {
	defer conn.Close()
	var req request
	resp := response{Faults: map[string][]string{}}
	err := json.NewDecoder(conn).Decode(&req)
	switch {
	case err != nil || req.Action == "":
	case !slices.Contains(rack.Nodes(), req.Node):
		err = fmt.Errorf("the lab has no node %q; it has %s", req.Node, strings.Join(rack.Nodes(), " "))
	case req.Action == "power":
		rack.SetPower(req.Node, req.On)
	case req.Action == "fault":
		err = rack.SetFault(req.Node, req.Fault, req.On)
	default:
		err = fmt.Errorf("the running lab doesn't know the action %q", req.Action)
	}
	if err != nil {
		resp.Error = err.Error()
	}
	for _, node := range rack.Nodes() {
		for _, name := range rack.ActiveFaults(node) {
			resp.Faults[name] = append(resp.Faults[name], node)
		}
	}
	_ = json.NewEncoder(conn).Encode(resp) // the caller may have gone
}

var errNoLab = errors.New("no lab is running")

func send(req request) (response, error) {
	var resp response
	inventory := os.Getenv(inventoryVariable)
	if inventory == "" {
		return resp, fmt.Errorf("%w here: %s is not set; paste the export line that rackhand-lab printed",
			errNoLab, inventoryVariable)
	}
	var conn net.Conn
	err := withSocket(inventory, func(address string) (err error) {
		conn, err = net.Dial("unix", address)
		return err
	})
	if errors.Is(err, os.ErrPermission) {
		return resp, fmt.Errorf("the lab of %s is another user's", inventory)
	}
	if err != nil {
		return resp, fmt.Errorf("%w for %s", errNoLab, inventory)
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(time.Minute)),
		json.NewEncoder(conn).Encode(req)); err != nil {
		return resp, fmt.Errorf("asking the lab: %w", err)
	}
	if err := json.NewDecoder(conn).Decode(&resp); err != nil {
		return resp, fmt.Errorf("the lab did not answer: %w", err)
	}
	if resp.Error != "" {
		return resp, errors.New(resp.Error)
	}
	return resp, nil
}
