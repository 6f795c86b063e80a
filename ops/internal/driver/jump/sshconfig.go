package jump

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const maxIncludeDepth = 16

// sshConfig follows Include itself, since the library would give up at much that an included file may hold.
type sshConfig struct {
	parts []part
	home  string
}

// A part is what stands between two Includes. It counts only for a host that all the blocks around its file match.
type part struct {
	*ssh_config.Config
	within []*ssh_config.Host
}

func (c *sshConfig) read(path string, within []*ssh_config.Host) error {
	if len(within) > maxIncludeDepth {
		return fmt.Errorf("%s includes itself, or is included too deeply", path)
	}
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var text, block string
	for line := range strings.Lines(string(file) + "\nInclude\n") { // which ends the last part
		bare, _, _ := strings.Cut(line, "#")
		words := strings.Fields(strings.Replace(bare, "=", " ", 1))
		switch strings.ToLower(strings.Join(words[:min(len(words), 1)], "")) {
		case "host", "match":
			block = hostLine(words)
			text += block
		case "include":
			config, err := ssh_config.DecodeBytes([]byte(text))
			if err != nil {
				return fmt.Errorf("%s: %w", filepath.Base(path), err)
			}
			c.parts, text = append(c.parts, part{config, within}), block
			if err := c.include(words[1:],
				append(slices.Clone(within), config.Hosts[len(config.Hosts)-1])); err != nil {
				return err
			}
		default:
			text += line
		}
	}
	return nil
}

func (c *sshConfig) include(patterns []string, within []*ssh_config.Host) error {
	for _, pattern := range patterns {
		pattern = strings.Trim(pattern, `"`)
		if strings.HasPrefix(pattern, "~/") {
			pattern = filepath.Join(c.home, pattern[2:])
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(c.home, ".ssh", pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return fmt.Errorf("the Include of %s: %w", pattern, err)
		}
		for _, path := range paths {
			if err := c.read(path, within); err != nil {
				return err
			}
		}
	}
	return nil
}

// hostLine rewrites what the library would give up at or misread. A Match that it can't judge applies to no host.
func hostLine(words []string) string {
	switch {
	case strings.EqualFold(words[0], "host"):
		return strings.ReplaceAll(strings.Join(words, " "), `"`, "") + "\n"
	case len(words) == 2 && strings.EqualFold(words[1], "all"):
		return "Host *\n"
	case len(words) == 3 && (strings.EqualFold(words[1], "host") || strings.EqualFold(words[1], "originalhost")):
		return "Host " + strings.NewReplacer(",", " ", `"`, "").Replace(words[2]) + "\n"
	}
	return "Host !*\n"
}

// all lists a key's values for a host, in the order in which they are written.
func (c *sshConfig) all(alias, key string) (values []string) {
	for _, p := range c.parts {
		if !slices.ContainsFunc(p.within, func(h *ssh_config.Host) bool { return !h.Matches(alias) }) {
			more, _ := p.GetAll(alias, key) // it fails only on a tree that it didn't build
			values = append(values, more...)
		}
	}
	return values
}

func (c *sshConfig) get(alias, key string) string {
	if values := c.all(alias, key); len(values) > 0 && !strings.EqualFold(values[0], "none") {
		return values[0]
	}
	return ""
}
