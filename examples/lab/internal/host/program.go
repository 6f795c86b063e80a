package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// program is one entry of the table. It returns nil, an exit status, or an error to print.
type program func(c *call, args []string) error

// programs is all that a host can run. Each file of programs adds its own.
var programs = map[string]program{}

// exit is a program's status, when it has nothing more to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// call is the world as one running program sees it.
type call struct {
	system         *system
	process        *process
	dir            string
	umask          fs.FileMode
	fileLimit      int64 // from ulimit -f, in bytes; zero for none
	env            map[string]string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// spawn runs a program in a new process and returns its status.
func (c *call) spawn(args []string) int {
	child := *c
	var err error
	if child.process, err = c.system.fork(c.process, path.Base(args[0])); err != nil {
		return c.report("sh", err)
	}
	go func() { c.system.processes.exit(child.process, child.run(args)) }()
	<-child.process.done
	return child.process.status
}

// run runs a program in this process.
func (c *call) run(args []string) int {
	name := c.lookUp(args[0])
	if name == "" {
		fmt.Fprintf(c.stderr, "sh: %s: not found\n", args[0])
		return 127
	}
	c.process.setEnviron(c.env)
	if builtIn(name) {
		return c.report(path.Base(name), programs[path.Base(name)](c, args[1:]))
	}
	if info, err := c.stat(name); err != nil || info.IsDir() || info.Mode()&0o111 == 0 {
		fmt.Fprintf(c.stderr, "sh: %s: permission denied\n", args[0])
		return 126
	}
	return c.report("sh", programs["sh"](c, append([]string{name}, args[1:]...)))
}

func builtIn(name string) bool {
	return programs[path.Base(name)] != nil &&
		slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, path.Dir(name))
}

// lookUp finds a program in the table, or a script among the host's files.
func (c *call) lookUp(name string) string {
	places := []string{absolute(c.dir, name)}
	if !strings.Contains(name, "/") {
		places = []string{"/usr/bin/" + name}
		for dir := range strings.SplitSeq(c.env["PATH"], ":") {
			places = append(places, absolute(c.dir, path.Join(dir, name)))
		}
	}
	for _, place := range places {
		if _, err := c.stat(place); name != "" && (builtIn(place) || err == nil) {
			return place
		}
	}
	return ""
}

func (c *call) report(name string, err error) int {
	if status, ok := errors.AsType[exit](err); ok || err == nil {
		return int(status)
	}
	if c.process != nil && c.process.ctx.Err() == nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintf(c.stderr, "%s: %s\n", name, line)
		}
	}
	return 1
}

func (c *call) println(args ...string) error {
	_, err := io.WriteString(c.stdout, strings.Join(args, " ")+"\n")
	return err
}

// flags are a program's one-letter options, with their values.
type flags map[byte]string

func (f flags) has(letters string) bool {
	return slices.ContainsFunc([]byte(letters), func(letter byte) bool { _, ok := f[letter]; return ok })
}

// getopt splits leading options from operands. In spec, a letter that takes a value is followed by a colon.
func getopt(args []string, spec string) (flags, []string, error) {
	f := flags{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		for rest := arg[1:]; rest != ""; {
			letter := rest[0]
			rest = rest[1:]
			switch {
			case letter == ':' || !strings.Contains(spec, string(letter)):
				return nil, nil, fmt.Errorf("the lab has no option %s", arg)
			case !strings.Contains(spec, string(letter)+":"):
				f[letter] = ""
			case rest != "":
				f[letter], rest = rest, ""
			case len(args) > 0:
				f[letter], args = args[0], args[1:]
			default:
				return nil, nil, fmt.Errorf("option -%c needs a value", letter)
			}
		}
	}
	return f, args, nil
}

// withFlags makes a program of a function that takes the options in spec and at least so many operands.
func withFlags(spec string, least int, run func(c *call, f flags, operands []string) error) program {
	return func(c *call, args []string) error {
		f, operands, err := getopt(args, spec)
		if err != nil {
			return err
		}
		if len(operands) < least {
			return errors.New("missing operand")
		}
		return run(c, f, operands)
	}
}

// each goes on after a failure, as the usual tools do.
func each(names []string, do func(name string) error) error {
	var errs []error
	for _, name := range names {
		errs = append(errs, do(name))
	}
	return errors.Join(errs...)
}

// inputs reads the named files in turn, or else standard input.
func (c *call) inputs(names []string, read func(name string, r io.Reader) error) error {
	if len(names) == 0 {
		names = []string{"-"}
	}
	return each(names, func(name string) error {
		if name == "-" {
			return read(name, processReader{c.process, c.stdin})
		}
		f, err := c.open(name, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer f.Close()
		if c.isDir(name) {
			return fmt.Errorf("%s: is a directory", name)
		}
		if file, ok := f.(*os.File); ok {
			if size := c.system.devices[absolute(c.dir, name)].Size; size > 0 {
				return read(name, processReader{c.process, io.NewSectionReader(sparse{file}, 0, size)})
			}
		}
		return read(name, processReader{c.process, f})
	})
}

func (c *call) readFile(name string) (text string, err error) {
	err = c.inputs([]string{name}, func(_ string, r io.Reader) error {
		data, err := io.ReadAll(r)
		text = string(data)
		return err
	})
	return text, err
}

// processReader is a reader that ends with its process.
type processReader struct {
	process *process
	r       io.Reader
}

func (m processReader) Read(p []byte) (int, error) {
	if f, isFile := m.r.(*os.File); m.r == nil || isFile && f == nil {
		return 0, io.EOF
	}
	n, err := m.r.Read(p)
	if m.process.ctx.Err() != nil {
		return 0, errKilled
	}
	return n, err
}
