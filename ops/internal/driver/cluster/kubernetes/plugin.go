package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const pluginTimeout = 30 * time.Second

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
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, p.Args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(info)), time.Second
	for _, e := range p.Env {
		cmd.Env = append(cmd.Env, e.Name+"="+e.Value)
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said := bytes.TrimSpace(exit.Stderr)
		return login{}, expiry, fmt.Errorf("its exec plugin %s: %w: %s", p.Command, err,
			said[bytes.LastIndexByte(said, '\n')+1:])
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
