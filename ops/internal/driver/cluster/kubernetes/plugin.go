package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/prompt"
	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	pluginTimeout = 30 * time.Second
	// loginTimeout is for a plugin that may be waiting for the operator, as at a web page.
	loginTimeout = 5 * time.Minute
)

// A pluginEntry names a program that prints a login.
type pluginEntry struct {
	APIVersion  string `yaml:"apiVersion"`
	Command     string
	Args        []string
	Env         []struct{ Name, Value string }
	Hint        string `yaml:"installHint"`
	WantsInfo   bool   `yaml:"provideClusterInfo"`
	Interactive string `yaml:"interactiveMode"`
}

// runPlugin returns a login and when it expires, which is zero if it doesn't.
func (a *access) runPlugin(ctx context.Context) (_ login, expiry time.Time, _ error) {
	p := a.plugin
	spec := object{"interactive": false}
	if p.WantsInfo {
		spec["cluster"] = object{
			"server": a.Server, "certificate-authority-data": a.ca, "tls-server-name": a.ServerName,
			"insecure-skip-tls-verify": a.Insecure,
		}
	}
	info, err := json.Marshal(object{"apiVersion": p.APIVersion, "kind": "ExecCredential", "spec": spec})
	if err != nil {
		return login{}, expiry, err
	}
	program := p.Command
	if strings.Contains(program, "/") {
		program = a.path(program)
	}
	timeout := pluginTimeout
	if prompt.Possible() {
		timeout = loginTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, p.Args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(info)), time.Second
	for _, e := range p.Env {
		cmd.Env = append(cmd.Env, e.Name+"="+e.Value)
	}
	stderr := prompt.NewRelay(fleet.Clean)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	said := stderr.Close()
	if _, ok := errors.AsType[*exec.ExitError](err); ok {
		if ctx.Err() != nil {
			err = errors.New("it didn't finish in time")
		}
		return login{}, expiry, fmt.Errorf("its exec plugin %s: %w: %s", p.Command, err,
			strings.Join(said[max(0, len(said)-5):], " "))
	} else if err != nil {
		return login{}, expiry, fmt.Errorf("its exec plugin: %w; %s", err,
			cmp.Or(strings.Join(strings.Fields(p.Hint), " "), "install it"))
	}
	var answer struct {
		Status struct {
			Token, ClientCertificateData, ClientKeyData string
			ExpirationTimestamp                         time.Time
		}
	}
	s := &answer.Status
	if json.Unmarshal(out, &answer) != nil || s.Token+s.ClientCertificateData == "" {
		return login{}, expiry, fmt.Errorf("its exec plugin %s printed no ExecCredential with a token or a certificate",
			p.Command)
	}
	cert, err := keyPair([]byte(s.ClientCertificateData), []byte(s.ClientKeyData))
	return login{s.Token, cert}, s.ExpirationTimestamp, err
}
