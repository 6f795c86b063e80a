package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

const (
	maxSecretSize = 64 << 10
	secretTimeout = time.Minute
)

// A secretID is equal for secrets that are written alike.
type secretID struct{ form, text string }

// secretField is a key for a secret of a node's own.
func secretField[T any](name string, at func(*T) *Secret) key[T] {
	k := field(name, readSecret, at)
	k.secret, k.secretAt = true, at
	return k
}

func isSecretKey(name string) bool {
	return name == "password" || name == "previous_password" || name == "passphrase" || name == "secret" || name == "kg"
}

// readSecret shows nothing of what it refuses, since a password with special characters can parse as anything.
func readSecret(d *decoder, n *yaml.Node, into *Secret) {
	const fix = "write a quoted string, {env: NAME}, {file: PATH} or {command: TEXT}"
	if d.asking {
		d.answer = secretSchema()
		return
	}
	if n.Kind == yaml.ScalarNode {
		*into = d.secret(secretID{d.key, n.Value}, "the "+d.key+" in the inventory", nil)
		return
	}
	if lookup(n, "csv") != nil {
		readCSVSecret(d, n, into)
		return
	}
	if n.Kind != yaml.MappingNode || len(n.Content) != 2 || n.Content[1].Kind != yaml.ScalarNode ||
		isNull(n.Content[1]) || strings.TrimSpace(n.Content[1].Value) == "" {
		d.report(n.Line, fix, "%s is not a valid secret", d.key)
		return
	}
	switch form, text := n.Content[0].Value, n.Content[1].Value; form {
	case "env":
		if !isEnvName(text) {
			d.report(n.Line, "write the variable's name alone, without $", "env of %s is not a variable's name", d.key)
			return
		}
		*into = d.secret(secretID{form, text}, text, fromEnv(text))
	case "file":
		path, f := d.absolute(text)
		if f != nil {
			d.report(n.Line, f.fix, "file of %s %s", d.key, f.what)
			return
		}
		*into = d.secret(secretID{form, path}, path, fromFile(path))
	case "command":
		file := d.fileOf(n.Line)
		name := fmt.Sprintf("the %s command at %s:%d", d.key, file.short, n.Line-file.base)
		*into = d.secret(secretID{form, text}, name, fromCommand(name, text, d.dir, secretTimeout, d.inv.redact))
	default:
		d.report(n.Line, fix, "%s has an unknown key", d.key)
	}
}

// secret returns the one secret of that ID. With no fetch, the ID's text is the value.
func (d *decoder) secret(id secretID, name string, fetch func(context.Context) (string, error)) Secret {
	src := d.secrets[id]
	if src == nil {
		src = &source{name: name, fetch: fetch, learn: d.redactor.learn}
		if fetch == nil {
			src.settle(id.text)
		} else {
			src.turn = make(chan struct{}, 1)
			d.redactor.pending = append(d.redactor.pending, func() { src.learn(id.peek()) })
		}
		d.secrets[id] = src
	}
	return Secret{src}
}

// peek returns the value if reading it runs no command and drains no pipe, or else "".
func (id secretID) peek() string {
	switch id.form {
	case "env":
		return os.Getenv(id.text)
	case "file":
		if isPlainFile(id.text) {
			data, _ := readFile(id.text, maxSecretSize)
			return trimNewline(string(data))
		}
	}
	return ""
}

func fromEnv(name string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		switch value, set := os.LookupEnv(name); {
		case !set:
			return "", fmt.Errorf("environment variable %s is not set; export it", name)
		case value == "":
			return "", fmt.Errorf("environment variable %s is empty; export it with a value", name)
		default:
			return value, nil
		}
	}
}

func fromFile(path string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		data, err := readSecretFile(ctx, path, maxSecretSize)
		if err != nil {
			return "", err
		}
		value := trimNewline(string(data))
		if value == "" {
			return "", fmt.Errorf("secret file %s is empty; write the secret to it", path)
		}
		return value, nil
	}
}

func readSecretFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	// Opening a pipe, or a file on a dead mount, can block and can't be interrupted.
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = readFile(path, limit)
		done <- err
	}()
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("secret file %s gave nothing within %s; check what serves it", path, secretTimeout)
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("secret file %s can't be read: %w; fix the file, or its path in the inventory",
				path, err)
		}
		return data, nil
	}
}

func fromCommand(
	name, script, dir string, limit time.Duration, redact func(string) string,
) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		// The script may itself hold a secret, so it stays out of the argument list.
		// It keeps our process group, so that a password manager can prompt at the terminal.
		// It so gets our hang-up too, which confirmed work must outlast.
		cmd := exec.CommandContext(ctx, "sh", "-c",
			`trap "" HUP; eval "unset RACKHAND_SECRET_COMMAND; $RACKHAND_SECRET_COMMAND"`)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "RACKHAND_SECRET_COMMAND="+script)
		var stdout, stderr cappedBuffer
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		cmd.WaitDelay = time.Second // an agent that it started may keep the pipes open
		err := cmd.Run()
		value := trimNewline(stdout.kept.String())
		const fix = "run it by hand in the inventory's folder"
		switch {
		case stdout.overflowed:
			return "", fmt.Errorf("%s printed more than %d KiB; make it print only the secret", name, maxSecretSize>>10)
		case err != nil && ctx.Err() != nil:
			return "", fmt.Errorf("%s didn't finish within %s; %s", name, limit, fix)
		case err != nil && !errors.Is(err, exec.ErrWaitDelay):
			return "", fmt.Errorf("%s failed: %w%s; %s", name, err,
				lastErrorLine(redact(stderr.kept.String()), value), fix)
		case value == "":
			return "", fmt.Errorf("%s printed nothing; %s", name, fix)
		}
		return value, nil
	}
}

// lastErrorLine is a command's last line of errors, without what it printed as the secret.
func lastErrorLine(stderr, printed string) string {
	r := newRedactor()
	r.learn(printed)
	stderr = strings.TrimSpace(r.redact(stderr))
	if stderr == "" {
		return ""
	}
	return " (" + shorten(flatText(stderr[strings.LastIndexByte(stderr, '\n')+1:]), 200) + ")"
}

func trimNewline(text string) string {
	if text, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(text, "\r")
	}
	return text
}

// A cappedBuffer fails once it is full, which closes the pipe on a command that prints without end.
type cappedBuffer struct {
	kept       bytes.Buffer
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.kept.Len()+len(p) > maxSecretSize {
		b.overflowed = true
		return 0, errTooLarge
	}
	return b.kept.Write(p)
}
