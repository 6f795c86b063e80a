// Package sshconfig reads OpenSSH's client configuration, and answers for a host as ssh -G would.
// It doesn't run ssh -G, since that costs more than a login, and ssh need not be installed.
package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
)

const (
	maxIncludeDepth = 16
	systemDir       = "/etc/ssh"
)

// Config is the user's file followed by the system's.
type Config struct {
	lines     []line
	home      string
	localUser string
	// commands has the result of each Match exec, as a func() (bool, error), so that a fleet shares one run.
	commands sync.Map
}

type line struct {
	file string
	key  string // in lower case
	args []string
	rest string // the arguments as written, for a command
	// included are the files of an Include.
	included [][]line
}

// Load reads ~/.ssh/config and /etc/ssh/ssh_config. After an error, the result still has all else that could be read.
func Load() (*Config, error) {
	c := &Config{localUser: os.Getenv("USER")}
	if u, err := user.Current(); err == nil {
		c.localUser = u.Username
	}
	c.home, _ = os.UserHomeDir()
	var own error
	if c.home != "" {
		c.lines, own = c.read(filepath.Join(c.home, ".ssh", "config"), filepath.Join(c.home, ".ssh"), 0)
	}
	system, err := c.read(filepath.Join(systemDir, "ssh_config"), systemDir, 0)
	c.lines = append(append(c.lines, line{key: "match", args: []string{"all"}}), system...)
	return c, errors.Join(own, err)
}

// read takes a relative Include to start at dir.
func (c *Config) read(path, dir string, depth int) (lines []line, first error) {
	name := path
	if rest, inHome := strings.CutPrefix(path, c.home+"/"); inHome {
		name = "~/" + rest
	}
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("%s includes itself, or is included too deeply", name)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for text := range strings.Lines(string(data)) {
		l := parseLine(text)
		l.file = name
		if l.key == "include" && first == nil {
			l.included, first = c.include(l.args, dir, depth)
		}
		if len(l.args) > 0 {
			lines = append(lines, l)
		}
	}
	return lines, first
}

func (c *Config) include(patterns []string, dir string, depth int) (files [][]line, _ error) {
	for _, pattern := range patterns {
		pattern = c.expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		paths, _ := filepath.Glob(pattern) // one that is malformed matches nothing, as for ssh
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				continue
			}
			lines, err := c.read(path, dir, depth+1)
			files = append(files, lines)
			if err != nil {
				return files, err
			}
		}
	}
	return files, nil
}

func (c *Config) expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" {
		return filepath.Join(c.home, rest)
	}
	if name, ok := strings.CutPrefix(first, "~"); ok {
		if u, err := user.Lookup(name); err == nil {
			return filepath.Join(u.HomeDir, rest)
		}
	}
	return path
}

func parseLine(text string) line {
	text = strings.TrimSpace(text)
	end := strings.IndexAny(text, " \t=")
	if end <= 0 || text[0] == '#' {
		return line{}
	}
	rest := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text[end:]), "="))
	return line{key: strings.ToLower(text[:end]), args: splitWords(rest), rest: rest}
}

// splitWords follows ssh: either kind of quote groups, a backslash escapes a quote or a space, and # starts a comment.
func splitWords(text string) (words []string) {
	var (
		word  []byte
		quote byte
		begun bool
	)
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && i+1 < len(text) && strings.IndexByte(`'"\ `, text[i+1]) >= 0:
			i++
			word, begun = append(word, text[i]), true
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0:
			word = append(word, b)
		case b == '"' || b == '\'':
			quote, begun = b, true
		case b == '#' && !begun:
			return words
		case b != ' ' && b != '\t':
			word, begun = append(word, b), true
		case begun:
			words, word, begun = append(words, string(word)), nil, false
		}
	}
	if begun {
		words = append(words, string(word))
	}
	return words
}
