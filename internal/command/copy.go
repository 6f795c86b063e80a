package command

import (
	"errors"
	"strings"
)

// CopyArgs are the two words of copy, taken apart.
type CopyArgs struct {
	Nodes         []string // empty for a bare :PATH
	Local, Remote string
	Fetch         bool
}

// ParseCopy reads FILE NODES:PATH, or NODES:PATH FOLDER.
func ParseCopy(words []string) (CopyArgs, error) {
	if len(words) != 2 {
		return CopyArgs{}, errors.New("copy takes FILE NODES:PATH, or NODES:PATH FOLDER; join names with commas")
	}
	args := CopyArgs{Local: words[0], Fetch: isRemote(words[0])}
	remote := words[1]
	switch {
	case args.Fetch && isRemote(words[1]):
		return args, errors.New("one side of a copy must be this machine; write ./ before a local name with a colon")
	case args.Fetch:
		remote, args.Local = words[0], words[1]
	case !isRemote(words[1]):
		return args, errors.New("one side of a copy must be NODES:PATH, as in w01:/etc/motd")
	}
	nodes, path, _ := strings.Cut(remote, ":")
	if path == "" { // as from an unset shell variable
		return args, errors.New("give a path after the colon; ~ is the login's home")
	}
	if nodes != "" {
		args.Nodes = []string{nodes}
	}
	args.Remote = path
	return args, nil
}

// isRemote goes by scp's rule: a colon comes before any slash.
func isRemote(word string) bool {
	before, _, found := strings.Cut(word, ":")
	return found && !strings.Contains(before, "/")
}
