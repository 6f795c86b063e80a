package host

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"time"
)

func init() {
	maps.Copy(programs, map[string]program{"wget": withFlags("qO:", 1, wget), "timeout": withFlags("", 2, timeout)})
}

// wget reaches only the lab's own network, which is loopback.
func wget(c *call, f flags, urls []string) error {
	request, err := http.NewRequestWithContext(c.process.ctx, http.MethodGet, urls[0], nil)
	if err != nil {
		return err
	}
	if addr, err := netip.ParseAddr(request.URL.Hostname()); err != nil || !addr.IsLoopback() || !f.has("O") {
		return errors.New("the lab needs -O, and a loopback address")
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("server returned error: %s", response.Status)
	}
	out := c.stdout
	if f['O'] != "-" {
		file, err := c.open(f['O'], os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		defer file.Close()
		out = file
	}
	_, err = io.Copy(out, response.Body)
	return err
}

// timeout is busybox's, which becomes the program and has it sent SIGTERM.
func timeout(c *call, _ flags, args []string) error {
	seconds, err := strconv.Atoi(args[0])
	if err != nil {
		return fmt.Errorf("invalid number '%s'", args[0])
	}
	defer time.AfterFunc(time.Duration(seconds)*time.Second, func() {
		c.system.processes.kill(func(p *process) bool { return p == c.process }, sigTerm)
	}).Stop()
	return execProgram(c, args[1:])
}
