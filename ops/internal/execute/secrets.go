package execute

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// maxNodeSecret is the same as for a secret of this machine.
const maxNodeSecret = 64 << 10

// localSecrets reads those of a step's secrets that this machine has. env may be nil.
func localSecrets(ctx context.Context, n *inventory.Node, env *inventory.Env) (map[string]string, error) {
	if env == nil {
		return nil, nil
	}
	values := map[string]string{}
	for _, s := range env.Secrets {
		value, err := s.Secret.For(n).Resolve(ctx)
		if err != nil {
			return nil, err
		}
		if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("secret %s holds a NUL byte, which no environment can carry", s.Name)
		}
		values[s.Name] = value
	}
	return values, nil
}

// stepSecrets also asks the nodes. That is done for each attempt, since a token may be good only once, or briefly.
func stepSecrets(ctx context.Context, s *step, env *inventory.Env) (map[string]string, error) {
	values, err := localSecrets(ctx, s.node, env)
	if err != nil || env == nil {
		return nil, err
	}
	for _, secret := range env.Secrets {
		if secret.Node == "" {
			continue
		}
		if values[secret.Name], err = askForSecret(ctx, s, secret); err != nil {
			return nil, fmt.Errorf("secret %s from %s: %w", secret.Name, secret.Node, err)
		}
	}
	return values, nil
}

func askForSecret(ctx context.Context, s *step, secret inventory.EnvSecret) (value string, err error) {
	source := s.inv.Node(secret.Node)
	err = s.within(ctx, source.Timeouts.Step, "timeouts.step", func(ctx context.Context) (err error) {
		value, err = s.drivers.SSH.Host(source).Output(ctx, secret.Command, source.Env())
		return err
	})
	if exit, exited := errors.AsType[*ssh.ExitError](err); exited && value != "" {
		// Its last line may be a part of what it printed.
		return "", fmt.Errorf("the command printed something, and ended with exit status %d", exit.Status)
	}
	if cut, ok := strings.CutSuffix(value, "\n"); ok {
		value = strings.TrimSuffix(cut, "\r")
	}
	switch {
	case err != nil:
		return "", err
	case value == "":
		return "", errors.New("the command printed nothing")
	case len(value) > maxNodeSecret:
		return "", fmt.Errorf("the command printed more than %d KiB", maxNodeSecret>>10)
	case strings.ContainsRune(value, 0):
		return "", errors.New("it holds a NUL byte, which no environment can carry")
	}
	s.inv.Conceal(value)
	return value, nil
}
