package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rackhand/rackhand/ops/fleet"
)

const childEnv = "STORE_TEST_CHILD"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childEnv); dir != "" {
		c := &puppet{dir: dir}
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			verb, arg, _ := strings.Cut(in.Text(), " ")
			answer, err := c.obey(verb, arg)
			if err != nil {
				answer = err.Error()
			}
			fmt.Println(answer)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// puppet is the child's side: it answers each line of input with a line of output.
type puppet struct {
	dir   string
	store *Store
	lease *Lease
}

func (p *puppet) obey(verb, arg string) (answer string, err error) {
	n, _ := strconv.Atoi(arg)
	switch verb {
	case "become": // root ignores modes. Anyone else is bound by them already.
		syscall.Umask(0o077)
		if os.Geteuid() == 0 {
			err = errors.Join(syscall.Setgroups([]int{team}), syscall.Setgid(n), syscall.Setuid(n))
		}
	case "limit":
		var limit syscall.Rlimit
		err = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)
		if err == nil {
			limit.Cur = uint64(n)
			if arg == "none" {
				limit.Cur = limit.Max
			}
			err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
		}
	case "open":
		p.store, err = Open(p.dir)
	case "close":
		err = p.store.Close()
	case "create":
		err = p.store.Create(ctx)
	case "lock":
		var keys []Key
		for name := range strings.FieldsSeq(arg) {
			keys = append(keys, NodeKey(name))
		}
		p.lease, err = p.store.Lock(ctx, fleet.Holder{Who: "child"}, keys)
	case "begin": // a write that never ends
		_, err = p.store.db.(*folder).records.writer.Begin()
	case "release":
		err = p.lease.Release()
	case "save":
		err = p.save(arg)
	case "scribble": // until killed
		for ; err == nil; n++ {
			err = p.save(strconv.Itoa(n))
			if err == nil {
				fmt.Println(n)
			}
		}
	case "load":
		state, err := p.store.Load(ctx)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("a=%s locks=%d", state.Nodes["a"].Address, len(state.Locks)), nil
	case "id":
		state, err := p.store.Load(ctx)
		if err != nil {
			return "", err
		}
		return state.ID, nil
	case "logs":
		lines, err := p.store.Logs(ctx, nil, 0, 0)
		return strconv.Itoa(len(lines)), err
	default:
		err = fmt.Errorf("unknown verb %q", verb)
	}
	return "ok", err
}

func (p *puppet) save(value string) error {
	p.store.Log("a", value)
	return p.lease.Save(ctx, Change{
		Nodes:   []fleet.Record{{Name: "a", Address: value, Work: &fleet.Work{}}, {Name: "b", Address: value}},
		History: []fleet.Entry{{Node: "a", Text: value}},
	})
}

// child is the test's side of a real process.
type child struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Scanner
}

func spawn(t *testing.T, dir string, commands ...string) *child {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"="+dir), os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	c := &child{t, cmd, in, bufio.NewScanner(out)}
	t.Cleanup(c.kill)
	c.do(commands...)
	return c
}

func (c *child) tell(command string) {
	_, err := fmt.Fprintln(c.in, command)
	require.NoError(c.t, err)
}

func (c *child) hear() string {
	require.True(c.t, c.out.Scan(), "the child has ended")
	return c.out.Text()
}

func (c *child) ask(command string) string {
	c.tell(command)
	return c.hear()
}

func (c *child) do(commands ...string) {
	c.t.Helper()
	for _, command := range commands {
		require.Equal(c.t, "ok", c.ask(command), command)
	}
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
