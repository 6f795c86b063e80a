// Command capture runs a program in a virtual terminal, types at it, and saves its screen as SVG.
//
//	capture [-light] WIDTHxHEIGHT PROGRAM STEP...
//
// A step is "type KEYS" (with Go's escapes), "await TEXT", "run COMMAND" or "save FILE".
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const patience = 3 * time.Minute

type screen struct {
	mu   sync.Mutex
	term *vt.Emulator
	last time.Time // of the latest output
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = time.Now()
	return s.term.Write(data)
}

// await returns once the screen shows the text, and no frame is half drawn.
func (s *screen) await(text string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		s.mu.Lock()
		shown, quiet := s.term.String(), time.Since(s.last) > 40*time.Millisecond
		s.mu.Unlock()
		if quiet && strings.Contains(strings.Join(strings.Fields(shown), " "), text) {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%q did not appear:\n%s", text, shown)
		}
	}
}

func (s *screen) step(keyboard io.Writer, step string, colours scheme) error {
	switch verb, argument, _ := strings.Cut(step, " "); verb {
	case "await":
		return s.await(argument)
	case "type":
		keys, err := strconv.Unquote(`"` + argument + `"`)
		if err == nil {
			_, err = io.WriteString(keyboard, keys)
			time.Sleep(150 * time.Millisecond) // a person's pace, so that the next step sees the screen after these keys
		}
		return err
	case "run":
		cmd := exec.Command("sh", "-c", argument)
		cmd.Stderr = os.Stderr
		return cmd.Run()
	case "save":
		s.mu.Lock()
		defer s.mu.Unlock()
		return os.WriteFile(argument, []byte(svg(s.term, colours)), 0o644)
	}
	return errors.New("a step begins with type, await, run or save")
}

func run(colours scheme, args []string) error {
	var width, height int
	if len(args) < 2 {
		return errors.New("usage: capture [-light] WIDTHxHEIGHT PROGRAM STEP")
	}
	if _, err := fmt.Sscanf(args[0], "%dx%d", &width, &height); err != nil {
		return fmt.Errorf("the size %q: %w", args[0], err)
	}
	cmd := exec.Command(args[1])
	cmd.Env = append(os.Environ(), "TERM=xterm", "LC_ALL=C.UTF-8", "NO_COLOR=")
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
	if err != nil {
		return err
	}
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}()
	s := &screen{term: vt.NewEmulator(width, height)}
	go func() { _, _ = io.Copy(s, tty) }()
	for _, step := range args[2:] {
		if err := s.step(tty, step, colours); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}

func main() {
	onWhite := flag.Bool("light", false, "draw a light terminal")
	flag.Parse()
	colours := dark
	if *onWhite {
		colours = light
	}
	if err := run(colours, flag.Args()); err != nil {
		log.Fatal(err)
	}
}
