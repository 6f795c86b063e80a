package hosts

import (
	"context"
	"crypto/sha256"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	//go:embed find.sh
	findScript string
	//go:embed replace.sh
	replaceScript string
)

// statusAgain is how replace.sh says that another writer came first.
const statusAgain = 75

// file is a text file on some machine, which other pools and other processes may be changing too.
type file struct {
	machine machine.Machine
	path    string
}

// read fails if the file could not be replaced. A missing one is empty.
func (f file) read(ctx context.Context) (string, error) {
	text, err := f.machine.Output(ctx, findScript+"content", map[string]string{"RACKHAND_FILE": f.path})
	return text, f.explain(err)
}

// edit applies change until a fresh read needs no more of it, and reports whether it wrote.
func (f file) edit(ctx context.Context, change func(string) string) (wrote bool, err error) {
	for attempt := 0; ; attempt++ {
		old, err := f.read(ctx)
		if err != nil {
			return wrote, err
		}
		text := change(old)
		if text == old {
			return wrote, nil
		}
		if wrote {
			return true, fault.Errorf(fault.Transient, "%s: something else undid the change at once", f.path)
		}
		env := map[string]string{"RACKHAND_FILE": f.path, "RACKHAND_OLD": digest(old), "RACKHAND_NEW": digest(text)}
		err = f.machine.Feed(ctx, findScript+replaceScript, env, text)
		wrote = err == nil
		if wrote {
			continue
		}
		if exit, ok := errors.AsType[*ssh.ExitError](err); !ok || exit.Status != statusAgain {
			return false, f.explain(err)
		}
		select {
		case <-time.After(rand.N(20 * time.Millisecond << min(attempt, 6))):
		case <-ctx.Done():
			return false, fault.As(fault.Transient, f.explain(err))
		}
	}
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// explain leaves out the status of the scripts, which are not the operator's.
func (f file) explain(err error) error {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Last != "" {
		return fmt.Errorf("%s: %s", f.path, exit.Last)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}
