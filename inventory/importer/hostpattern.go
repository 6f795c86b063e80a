package importer

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

var (
	hostRange = lazy.Regexp(`\[(?:(\d{0,9}):(\d{1,9})|([a-z]):([a-z])|([A-Z]):([A-Z]))(?::([1-9]\d{0,8}))?\]`)
	hostPort  = lazy.Regexp(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)
	bracketed = lazy.Regexp(`^\[([0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*)\]$`)
)

// expandHosts turns Ansible's w[01:20], db-[a:f] or r[0:8:2]:2222 into names and a port.
func (c *ansibleReader) expandHosts(at place, pattern string) (names []string, port string) {
	const longest = 512
	if len(pattern) > longest {
		c.fail(at, "shorten it", "a host's name is longer than %d bytes", longest)
		return nil, ""
	}
	if m := hostPort().FindStringSubmatch(pattern); m != nil {
		pattern, port = m[1], m[2]
	}
	if m := bracketed().FindStringSubmatch(pattern); m != nil && !hostRange().MatchString(pattern) {
		pattern = m[1]
	}
	literals := hostRange().Split(pattern, -1)
	names = literals[:1]
	for i, m := range hostRange().FindAllStringSubmatch(pattern, -1) {
		// The pattern admits only digits, and an absent number is zero.
		first, _ := strconv.Atoi(m[1])
		last, _ := strconv.Atoi(m[2])
		step, _ := strconv.Atoi(m[7])
		step = max(step, 1)
		format := "%0" + strconv.Itoa(max(len(m[1]), 1)) + "d"
		if letters := m[3] + m[4] + m[5] + m[6]; letters != "" {
			first, last, format = int(letters[0]), int(letters[1]), "%c"
		}
		if last < first {
			c.fail(at, "put the lower end first", "a range runs backwards")
		}
		count := len(names) * ((last-first)/step + 1)
		if !c.roomFor(at, count) || !c.countValues(at, count) {
			return nil, ""
		}
		longer := make([]string, 0, count)
		for _, name := range names {
			for n := first; n <= last; n += step {
				longer = append(longer, name+fmt.Sprintf(format, n)+literals[i+1])
			}
		}
		names = longer
	}
	if strings.ContainsAny(names[0], "[]") {
		c.fail(at, "write it as w[01:20] or db-[a:f]", "a host has a bad range")
		return nil, ""
	}
	return names, port
}
