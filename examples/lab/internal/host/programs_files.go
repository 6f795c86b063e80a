package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	maps.Copy(programs, map[string]program{
		"ls":     withFlags("1aAdlthnL", 0, ls),
		"mkdir":  withFlags("pm:", 1, mkdir),
		"mktemp": withFlags("d", 0, mktemp),
		"rm":     withFlags("rRf", 0, rm),
		"rmdir":  withFlags("", 1, rmdir),
		"mv":     withFlags("f", 2, mv),
		"cp":     withFlags("afprR", 2, cp),
		"touch":  withFlags("", 1, touch),
		"chmod":  withFlags("", 2, chmod),
		"chown":  withFlags("R", 2, chown),
		"basename": withFlags("", 1, func(c *call, _ flags, args []string) error {
			return c.println(path.Base(args[0]))
		}),
		"dirname": withFlags("", 1, func(c *call, _ flags, args []string) error {
			return c.println(path.Dir(path.Clean(args[0])))
		}),
	})
}

func ls(c *call, f flags, names []string) error {
	if len(names) == 0 {
		names = []string{"."}
	}
	show := func(name string, info fs.FileInfo) error {
		if f.has("l") {
			o := c.system.host.owners.of(info)
			name = fmt.Sprintf("%s 1 %s %s %8d %s %s", info.Mode(), o.user, o.group, info.Size(),
				info.ModTime().UTC().Format("Jan _2 15:04"), name)
		}
		return c.println(name)
	}
	return each(names, func(name string) error {
		info, err := c.stat(name)
		if err != nil {
			return err
		}
		if !info.IsDir() || f.has("d") {
			return show(name, info)
		}
		entries, err := c.readDir(name)
		var infos []fs.FileInfo
		for _, entry := range entries {
			if info, err := c.stat(path.Join(name, entry.Name())); err == nil &&
				(f.has("aA") || entry.Name()[0] != '.') {
				infos = append(infos, info)
			}
		}
		if f.has("t") {
			slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
		}
		for _, info := range infos {
			err = errors.Join(err, show(info.Name(), info))
		}
		return err
	})
}

func mkdir(c *call, f flags, names []string) error {
	create := c.disk().Mkdir
	if f.has("p") {
		create = c.disk().MkdirAll
	}
	return each(names, func(name string) error {
		if err := create(c.rooted(name), 0o777&^c.umask); err != nil || !f.has("m") {
			return pathError(name, err)
		}
		return chmod(c, nil, []string{f['m'], name})
	})
}

func mktemp(c *call, f flags, args []string) error {
	name := "/tmp/tmp."
	if len(args) > 0 {
		name = strings.TrimRight(args[0], "X")
	}
	name += rand.Text()[:10]
	c.umask = 0o077
	create := touch
	if f.has("d") {
		create = mkdir
	}
	if err := create(c, nil, []string{name}); err != nil {
		return err
	}
	return c.println(name)
}

func rm(c *call, f flags, names []string) error {
	return each(names, func(name string) error {
		info, err := c.stat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && f.has("f"):
			return nil
		case err != nil:
			return err
		case info.IsDir() && !f.has("rR"):
			return fmt.Errorf("%s: is a directory", name)
		}
		return pathError(name, c.disk().RemoveAll(c.rooted(name)))
	})
}

func rmdir(c *call, _ flags, names []string) error {
	return each(names, func(name string) error {
		if !c.isDir(name) {
			return fmt.Errorf("%s: not a directory", name)
		}
		return pathError(name, c.disk().Remove(c.rooted(name)))
	})
}

// transfer pairs each source with its place at or in the last operand.
func (c *call) transfer(args []string, do func(from, to string) error) error {
	sources, target := args[:len(args)-1], args[len(args)-1]
	return each(sources, func(from string) error {
		if c.isDir(target) {
			return do(from, path.Join(target, path.Base(from)))
		}
		if len(sources) > 1 {
			return fmt.Errorf("%s: not a directory", target)
		}
		return do(from, target)
	})
}

func mv(c *call, _ flags, args []string) error {
	return c.transfer(args, func(from, to string) error {
		return pathError(from, c.disk().Rename(c.rooted(from), c.rooted(to)))
	})
}

func cp(c *call, f flags, args []string) error {
	return c.transfer(args, func(from, to string) error { return c.copy(f, from, to) })
}

func (c *call) copy(f flags, from, to string) error {
	info, err := c.stat(from)
	switch {
	case err != nil:
		return err
	case c.rooted(from) == "." || strings.HasPrefix(c.rooted(to)+"/", c.rooted(from)+"/"):
		return fmt.Errorf("cannot copy %s into itself", from)
	case info.IsDir() && !f.has("arR"):
		return fmt.Errorf("%s: is a directory", from)
	case info.IsDir():
		entries, err := c.readDir(from)
		err = errors.Join(err, pathError(to, c.disk().MkdirAll(c.rooted(to), info.Mode().Perm())))
		for _, entry := range entries {
			err = errors.Join(err, c.copy(f, path.Join(from, entry.Name()), path.Join(to, entry.Name())))
		}
		return err
	}
	_, absent := c.stat(to)
	out, err := c.open(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer out.Close()
	if mode := info.Mode().Perm() | 0o200; f.has("ap") {
		err = c.disk().Chmod(c.rooted(to), mode)
	} else if absent != nil {
		err = c.disk().Chmod(c.rooted(to), mode&^c.umask)
	}
	return errors.Join(pathError(to, err), c.copyFilesTo(out, from))
}

func (c *call) copyFilesTo(w io.Writer, names ...string) error {
	return c.inputs(names, func(_ string, r io.Reader) error {
		_, err := io.Copy(w, r)
		return err
	})
}

func touch(c *call, _ flags, names []string) error {
	return each(names, func(name string) error {
		if now := time.Now(); c.disk().Chtimes(c.rooted(name), now, now) == nil {
			return nil
		}
		f, err := c.open(name, os.O_WRONLY|os.O_CREATE)
		if err != nil {
			return err
		}
		return f.Close()
	})
}

var symbolicMode = regexp.MustCompile(`^([ugoa]*)([-+=])([rwx]*)$`)

// chmod drops the set-ID bits, which would be real.
func chmod(c *call, _ flags, args []string) error {
	bits := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	sum := func(letters string) (mode fs.FileMode) {
		for _, letter := range letters {
			mode |= bits[letter]
		}
		return mode
	}
	return each(args[1:], func(name string) error {
		info, err := c.stat(name)
		if err != nil {
			return err
		}
		mode := info.Mode()
		for clause := range strings.SplitSeq(args[0], ",") {
			if octal, err := strconv.ParseUint(clause, 8, 12); err == nil {
				mode = fs.FileMode(octal)
				continue
			}
			m := symbolicMode.FindStringSubmatch(clause)
			if m == nil {
				return fmt.Errorf("invalid mode %q", args[0])
			}
			who := sum(m[1])
			if who == 0 {
				who = 0o777 &^ c.umask
			}
			switch change := who & sum(m[3]); m[2] {
			case "+":
				mode |= change
			case "-":
				mode &^= change
			default:
				mode = mode&^who | change
			}
		}
		return pathError(name, c.disk().Chmod(c.rooted(name), mode.Perm()))
	})
}
