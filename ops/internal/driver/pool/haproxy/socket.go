package haproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
)

const maxAnswer = 16 << 20

// plainWord has none of the characters that end a word or a command, or that start a payload, so a value can't inject a
// command.
var plainWord = lazy.Regexp(`^[A-Za-z0-9_.:-]+(/[A-Za-z0-9_.:-]+)?$`)

// query sends one command of the runtime API. The verb is fixed text, and each argument must be one word.
func (d *Driver) query(ctx context.Context, verb string, args ...string) (string, error) {
	command, err := spell(verb, args)
	if err != nil {
		return "", err
	}
	return d.send(ctx, command)
}

func spell(verb string, args []string) (string, error) {
	for _, arg := range args {
		if !plainWord().MatchString(arg) {
			return "", fmt.Errorf("HAProxy can't be sent %q; its names have only letters, digits and . _ : -", arg)
		}
	}
	return strings.Join(append([]string{verb}, args...), " "), nil
}

// severity starts a message where the socket has severity-output.
var severity = lazy.Regexp(`^\[(\d|[a-z]+)\]: *`)

func (d *Driver) send(ctx context.Context, command string) (string, error) {
	network := "unix"
	if strings.Contains(d.pool.Socket, ":") && !strings.Contains(d.pool.Socket, "/") {
		network = "tcp"
	}
	// A list ends in an empty line, so one that was cut short can't pass for a shorter one. Some refusals don't.
	end := "\n"
	if strings.HasPrefix(command, "show ") {
		end = "\n\n"
	}
	var answer []byte
	err := machine.Talk(ctx, d.machine, network, d.pool.Socket, func(conn net.Conn) error {
		_, err := io.WriteString(conn, command+"\n")
		if err == nil {
			answer, err = io.ReadAll(io.LimitReader(conn, maxAnswer))
		}
		if err == nil && !strings.HasSuffix(string(answer), end) {
			err = errCutShort
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return severity().ReplaceAllString(strings.TrimSpace(string(answer)), ""), nil
}

var errCutShort = errors.New("it hung up early, or is not HAProxy's stats socket")

// execute sends a command that prints nothing when it succeeds.
func (d *Driver) execute(ctx context.Context, verb string, args ...string) error {
	answer, err := d.query(ctx, verb, args...)
	if err == nil && answer != "" {
		return d.refused(verb+" "+strings.Join(args, " "), answer)
	}
	return err
}

func (d *Driver) refused(command, answer string) error {
	first, _, _ := strings.Cut(d.redact(answer), "\n")
	return fmt.Errorf("HAProxy answered %q with %.200q", command, first)
}

func (d *Driver) checkLevel(ctx context.Context) error {
	level, err := d.query(ctx, "show cli level")
	switch {
	case err != nil || level == "admin":
		return err
	case level == "user" || level == "operator":
		return fmt.Errorf("the socket %s has level %s; add \"level admin\" to its stats socket line",
			d.pool.Socket, level)
	}
	return d.refused("show cli level", level)
}
