package host

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func init() {
	maps.Copy(programs, map[string]program{
		"cat":       withFlags("", 0, cat),
		"tee":       withFlags("a", 0, tee),
		"grep":      withFlags("EFcilnqsvx", 1, grep),
		"head":      withCount(head),
		"tail":      withCount(tail),
		"wc":        withFlags("lwc", 0, wc),
		"sort":      withFlags("ru", 0, sortLines),
		"seq":       withFlags("", 1, seq),
		"sha256sum": withFlags("", 0, sha256sum),
	})
}

// cat is the one program that obeys ulimit -f.
func cat(c *call, _ flags, names []string) error {
	if file, ok := c.stdout.(*os.File); ok && c.fileLimit > 0 {
		return c.copyFilesTo(limitedFile{file, c.fileLimit}, names...)
	}
	return c.copyFilesTo(c.stdout, names...)
}

type limitedFile struct {
	file  *os.File
	limit int64
}

func (f limitedFile) Write(p []byte) (int, error) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	room := max(f.limit-info.Size(), 0)
	if int64(len(p)) <= room {
		return f.file.Write(p)
	}
	n, err := f.file.Write(p[:room])
	return n, cmp.Or(err, error(syscall.EFBIG))
}

func tee(c *call, f flags, names []string) error {
	flag := os.O_TRUNC
	if f.has("a") {
		flag = os.O_APPEND
	}
	outs := []io.Writer{c.stdout}
	for _, name := range names {
		file, err := c.open(name, os.O_WRONLY|os.O_CREATE|flag)
		if err != nil {
			return err
		}
		defer file.Close()
		outs = append(outs, file)
	}
	return c.copyFilesTo(io.MultiWriter(outs...))
}

// basicOperators are the characters whose meaning a backslash turns round between basic and extended expressions.
var basicOperators = regexp.MustCompile(`\\.|[+?|(){}]`)

func grepPattern(f flags, pattern string) (*regexp.Regexp, error) {
	if f.has("F") {
		pattern = regexp.QuoteMeta(pattern)
	} else if !f.has("E") {
		pattern = basicOperators.ReplaceAllStringFunc(pattern, func(m string) string {
			if len(m) == 1 {
				return `\` + m
			}
			if strings.ContainsAny(m, "+?|(){}") {
				return m[1:]
			}
			return m
		})
	}
	if f.has("x") {
		pattern = "^(?:" + pattern + ")$"
	}
	if f.has("i") {
		pattern = "(?i)" + pattern
	}
	return regexp.Compile(pattern)
}

func grep(c *call, f flags, args []string) error {
	pattern, err := grepPattern(f, args[0])
	if err != nil {
		c.report("grep", err)
		return exit(2)
	}
	found := false
	err = c.inputs(args[1:], func(name string, r io.Reader) error {
		prefix, count := "", 0
		if len(args) > 2 {
			prefix = name + ":"
		}
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, 16<<20)
		for n := 1; lines.Scan(); n++ {
			if pattern.Match(lines.Bytes()) == f.has("v") {
				continue
			}
			found, count = true, count+1
			line := lines.Text()
			if f.has("n") {
				line = strconv.Itoa(n) + ":" + line
			}
			if f.has("q") {
				return nil
			}
			if f.has("l") {
				return c.println(name)
			}
			if !f.has("c") {
				if err := c.println(prefix + line); err != nil {
					return err
				}
			}
		}
		if f.has("c") {
			return c.println(prefix + strconv.Itoa(count))
		}
		return lines.Err()
	})
	switch {
	case err != nil:
		if !f.has("s") {
			c.report("grep", err)
		}
		return exit(2)
	case !found:
		return exit(1)
	}
	return nil
}

// extent is how much head or tail prints.
type extent struct {
	n             int
	bytes, onward bool // onward counts from the start, as in tail -n +2
}

func withCount(run func(w io.Writer, r io.Reader, e extent) error) program {
	flagged := withFlags("n:c:", 0, func(c *call, f flags, names []string) error {
		count := "10"
		if f.has("nc") {
			count = f['n'] + f['c']
		}
		n, err := strconv.Atoi(count)
		if err != nil || n < 0 {
			return fmt.Errorf("invalid count %q", count)
		}
		return c.inputs(names, func(_ string, r io.Reader) error {
			return run(c.stdout, r, extent{n, f.has("c"), count[0] == '+'})
		})
	})
	return func(c *call, args []string) error {
		if len(args) > 0 {
			if n, _ := strconv.Atoi(args[0]); n < 0 { // as in head -3
				args = append([]string{"-n", args[0][1:]}, args[1:]...)
			}
		}
		return flagged(c, args)
	}
}

func head(w io.Writer, r io.Reader, e extent) error {
	if e.bytes {
		_, err := io.Copy(w, io.LimitReader(r, int64(e.n)))
		return err
	}
	lines := bufio.NewReader(r)
	for range e.n {
		line, end := lines.ReadBytes('\n')
		if _, err := w.Write(line); err != nil || end != nil {
			return err
		}
	}
	return nil
}

// lastBytes reads to the end in bounded memory, and returns at least the last n bytes.
func lastBytes(r io.Reader, n int) ([]byte, error) {
	var kept []byte
	for {
		more, err := io.ReadAll(io.LimitReader(r, 1<<20))
		kept = append(kept[max(len(kept)-n, 0):], more...)
		if err != nil || len(more) == 0 {
			return kept, err
		}
	}
}

func tail(w io.Writer, r io.Reader, e extent) error {
	keep := math.MaxInt
	if e.bytes && !e.onward {
		keep = e.n
	}
	data, err := lastBytes(r, keep)
	first := func(total int) int {
		if e.onward {
			return min(max(e.n-1, 0), total)
		}
		return max(total-e.n, 0)
	}
	if e.bytes {
		data = data[first(len(data)):]
	} else {
		lines := slices.Collect(strings.Lines(string(data)))
		data = []byte(strings.Join(lines[first(len(lines)):], ""))
	}
	_, failed := w.Write(data)
	return errors.Join(err, failed)
}

func wc(c *call, f flags, names []string) error {
	return c.inputs(names, func(name string, r io.Reader) error {
		data, err := io.ReadAll(r)
		var words []string
		for i, n := range []int{strings.Count(string(data), "\n"), len(strings.Fields(string(data))), len(data)} {
			if len(f) == 0 || f.has("lwc"[i:i+1]) {
				words = append(words, strconv.Itoa(n))
			}
		}
		if name != "-" {
			words = append(words, name)
		}
		return errors.Join(err, c.println(words...))
	})
}

func sortLines(c *call, f flags, names []string) error {
	var text strings.Builder
	if err := c.copyFilesTo(&text, names...); err != nil || text.Len() == 0 {
		return err
	}
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	slices.Sort(lines)
	if f.has("u") {
		lines = slices.Compact(lines)
	}
	if f.has("r") {
		slices.Reverse(lines)
	}
	return c.println(strings.Join(lines, "\n"))
}

func seq(c *call, _ flags, args []string) error {
	if len(args) == 1 {
		args = []string{"1", args[0]}
	}
	first, errFirst := strconv.Atoi(args[0])
	last, errLast := strconv.Atoi(args[1])
	if errFirst != nil || errLast != nil || len(args) > 2 {
		return errors.New("usage: seq [FIRST] LAST")
	}
	for n := first; n <= last && c.process.ctx.Err() == nil; n++ {
		if err := c.println(strconv.Itoa(n)); err != nil {
			return err
		}
	}
	return nil
}

func sha256sum(c *call, _ flags, names []string) error {
	return c.inputs(names, func(name string, r io.Reader) error {
		sum := sha256.New()
		if _, err := io.Copy(sum, r); err != nil {
			return err
		}
		return c.println(fmt.Sprintf("%x  %s", sum.Sum(nil), name))
	})
}
