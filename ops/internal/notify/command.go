package notify

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/redact"
)

// nestedVariable is set for the command, and so for all that it starts.
const nestedVariable = "RACKHAND_NOTIFYING"

// supervisor runs the command for each line of its input. It is a shell script because it must keep the order and the
// time-out after rackhand has exited. It holds file 3 open while it lives, and first waits for the end of file 4, which
// is the file 3 of the supervisor before it.
//
// Each command races a timer, and kills it on ending. If the timer wins, the process group is told to stop, and what
// ignores that is killed at the end. Five time-outs end the script, or a hung command could keep it for days.
// The command comes in the environment, since it may hold a secret.
const supervisor = `trap : TERM
read -r _ <&4
late=0
while [ $late -lt 5 ] && IFS= read -r event; do
	sleep "$1" 3>&- 4<&- &
	timer=$!
	{
		printf '%s\n' "$event" | sh -c 'eval "unset RACKHAND_COMMAND; $RACKHAND_COMMAND"' 2>&1 >/dev/null
		status=$?
		kill -KILL $timer
		exit $status
	} 3>&- 4<&- &
	job=$!
	if wait $timer; then
		late=$((late + 1))
		kill -TERM 0
		sleep 1
	else
		wait $job
		status=$?
	fi
done
[ $late -eq 0 ] || kill -KILL 0
exit $status`

type command struct {
	inventory.Notify
	dir     string
	secrets redact.Redactor
}

// A delivery is one supervisor.
type delivery struct {
	command
	process *exec.Cmd
	// alive is a pipe that ends with the process, and stderr holds what the command wrote there.
	alive, stderr *os.File
}

// start begins to deliver the lines, once earlier has ended. That may be nil.
func (c command) start(lines []byte, earlier *delivery) (_ *delivery, err error) {
	d := &delivery{command: c}
	defer func() {
		if err != nil {
			d.release()
			err = fmt.Errorf("could not be started: %w", err)
		}
	}()
	// Input and output are files. A pipe could make rackhand wait, and would break when it exits.
	input, err := unnamedFile(lines)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if d.stderr, err = unnamedFile(nil); err != nil {
		return nil, err
	}
	var held *os.File
	if d.alive, held, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer held.Close()
	turn := d.stderr // with nothing to wait for, any empty file will do
	if earlier != nil {
		turn = earlier.alive
	}

	p := exec.Command("/bin/sh", "-c", supervisor, "sh", strconv.FormatFloat(c.Timeout.Seconds(), 'f', -1, 64))
	p.Dir, p.Stdin, p.Stdout, p.ExtraFiles = c.dir, input, d.stderr, []*os.File{held, turn}
	p.Env = append(p.Environ(), "RACKHAND_COMMAND="+c.Command, nestedVariable+"=1")
	// A session of its own makes it a group, and keeps it from the terminal and its Ctrl-C.
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	d.process = p
	return d, p.Start()
}

func unnamedFile(content []byte) (*os.File, error) {
	f, err := os.CreateTemp("", "rackhand-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(f.Name()); err == nil {
		_, err = f.WriteAt(content, 0)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// wait returns what went wrong, in words that follow "the notify command".
func (d *delivery) wait() error {
	err := d.process.Wait()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case !exited:
		return fmt.Errorf("was lost: %w", err)
	case exit.ExitCode() < 0:
		return fmt.Errorf("was stopped, since it may take no more than %s (notify.timeout)", d.Timeout)
	}
	const enough = 1 << 20
	last := ssh.Transcribe(io.NewSectionReader(d.stderr, 0, enough), d.secrets, func(string, bool) {})
	if last == "" {
		return fmt.Errorf("exited with %d", exit.ExitCode())
	}
	return fmt.Errorf("exited with %d: %s", exit.ExitCode(), d.secrets.Sanitize(last))
}

func (d *delivery) release() {
	d.alive.Close()
	d.stderr.Close()
}
