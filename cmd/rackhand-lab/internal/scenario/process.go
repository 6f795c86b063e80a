package scenario

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// These are rackhand's exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitDiffers     = 2
	exitRefused     = 3
	exitInterrupted = 130
)

// A process is one run of rackhand.
type process struct {
	stage *stage
	line  string // as it would be typed
	cmd   *exec.Cmd
	ended chan struct{}

	// These may be read once it has ended.
	output strings.Builder
	shown  int // how much of output has been printed
	took   time.Duration
}

// start runs rackhand, and shows its command line and its output.
func (s *stage) start(args ...string) *process { return s.launch(true, args) }

func (s *stage) launch(show bool, args []string) *process {
	ctx, cancel := context.WithTimeout(s.ctx, 2*patience)
	p := &process{stage: s, line: "rackhand " + strings.Join(args, " "), ended: make(chan struct{})}
	p.cmd = exec.CommandContext(ctx, s.rackhand, args...)
	p.cmd.Env = append(os.Environ(), "RACKHAND_INVENTORY="+s.Inventory(), "SSH_AUTH_SOCK=")
	// Ctrl-C is for the lab, which then ends this. It must not outlive a lab that was killed, either.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.Stdout, p.cmd.WaitDelay = &p.output, time.Second
	if show {
		s.print("$ " + p.line + "\n")
		p.cmd.Stdout, p.cmd.Stderr = p, p
	}
	began := time.Now()
	if err := p.cmd.Start(); err != nil {
		cancel()
		s.fail("running %s: %w", p.line, err)
	}
	s.background.Go(func() {
		defer close(p.ended)
		defer cancel()
		_ = p.cmd.Wait() // the exit code is read from its state
		p.took = time.Since(began)
		if show && p.shown < p.output.Len() {
			_, _ = p.Write([]byte("\n"))
		}
	})
	return p
}

// Write shows whole lines, so that those of two processes don't mix.
func (p *process) Write(data []byte) (int, error) {
	p.output.Write(data)
	for line := range strings.Lines(p.output.String()[p.shown:]) {
		if strings.HasSuffix(line, "\n") {
			p.shown += len(line)
			p.stage.print(strings.TrimRight("    "+line, " \n") + "\n")
		}
	}
	return len(data), nil
}

// run shows a run of rackhand, which must end with that code.
func (s *stage) run(code int, args ...string) *process { return s.start(args...).exits(code) }

// quietly is run, for what must succeed and is not part of the story.
func (s *stage) quietly(args ...string) *process { return s.launch(false, args).exits(exitOK) }

func (p *process) exits(code int) *process {
	<-p.ended
	if p.cmd.ProcessState.ExitCode() != code {
		p.stage.fail("expected that `%s` exits with %d, but saw: %s", p.line, code, p.cmd.ProcessState)
	}
	return p
}

// await waits for something that the process should bring about while it runs.
func (p *process) await(what string, try func() error) {
	p.stage.await(what, func() error {
		select {
		case <-p.ended:
			p.stage.fail("expected %s, but `%s` ended first: %s", what, p.line, p.cmd.ProcessState)
		default:
		}
		return try()
	})
}

func (p *process) kill() {
	p.stage.must(p.cmd.Process.Kill())
	<-p.ended
	p.stage.print("$ kill -KILL " + strconv.Itoa(p.cmd.Process.Pid) + "\n") // after its last output
}
