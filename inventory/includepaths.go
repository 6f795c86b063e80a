package inventory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxIncluded bounds the included files, and the folders that one pattern leads through.
const maxIncluded = 10_000

// An include is one item of the key include.
type include struct {
	text string // as written
	line int
	// root is where it starts. It is kept apart because it is no pattern, whatever characters its name has.
	root  string
	parts []string // a name or a pattern for each level below root
}

func (d *decoder) parseInclude(text string) (include, *valueError) {
	if _, f := d.absolute(text); f != nil {
		return include{}, f
	}
	in, rest := include{text: text, root: d.dir}, text
	switch text[0] {
	case '/':
		in.root = "/"
	case '~':
		in.root, rest = d.home, "."+text[1:]
	}
	in.parts = strings.Split(filepath.Clean(rest), "/")
	for _, part := range in.parts {
		if _, err := filepath.Match(part, ""); err != nil {
			return in, &valueError{"is not a valid pattern", `close the [, or write \[ for the character itself`}
		}
		if strings.Contains(part, "**") {
			return in, &valueError{"has **, which is not supported", "write each level, as in racks/*/*.yaml"}
		}
	}
	return in, nil
}

func isPattern(part string) bool { return strings.ContainsAny(part, `*?[\`) }

// paths lists what the include names now, in the order of the names. Unlike filepath.Glob, it fails at a folder that
// can't be read, whose nodes would otherwise vanish.
func (in include) paths() ([]string, *valueError) {
	paths := []string{in.root}
	for _, part := range in.parts {
		var next []string
		for _, dir := range paths {
			if !isPattern(part) {
				next = append(next, filepath.Join(dir, part))
				continue
			}
			entries, err := os.ReadDir(dir)
			if err != nil && !isMissing(dir, err) {
				return nil, valueErrorf("make it readable", "leads to the folder %q, which can't be read: %s",
					dir, withoutPath(err))
			}
			for _, entry := range entries {
				if matched, _ := filepath.Match(part, entry.Name()); matched && !isLeftOver(entry.Name(), part) {
					next = append(next, filepath.Join(dir, entry.Name()))
				}
			}
			if len(next) > maxIncluded {
				return nil, tooManyFiles()
			}
		}
		paths = next
	}
	return paths, nil
}

func tooManyFiles() *valueError {
	return valueErrorf("use fewer, larger files", "leads to more than %d files", maxIncluded)
}

// isMissing reports whether err says that nothing is at the path. A link that leads nowhere is something.
func isMissing(path string, err error) bool {
	if errors.Is(err, syscall.ENOTDIR) {
		return true
	}
	_, linkErr := os.Lstat(path)
	return errors.Is(linkErr, fs.ErrNotExist)
}

// isLeftOver reports whether a name is hidden, or a copy left by an editor or a merge, and the pattern doesn't ask
// for such names.
func isLeftOver(name, pattern string) bool {
	if name[0] == '.' && pattern[0] != '.' {
		return true
	}
	return slices.ContainsFunc([]string{"~", "#", ".bak", ".orig", ".rej", ".swp", ".tmp"}, func(end string) bool {
		return strings.HasSuffix(name, end) && !strings.HasSuffix(pattern, end)
	})
}

type includedFile struct {
	path string
	by   include
}

// findIncluded lists the files that the includes name now, each once, and without the main file.
func findIncluded(main string, includes []include, reject func(include, *valueError)) (files []includedFile) {
	main, seen, done := realPath(main), map[string]bool{}, map[string]bool{}
	for _, in := range includes {
		if done[in.text] {
			continue
		}
		done[in.text] = true
		paths, f := in.paths()
		if f != nil {
			reject(in, f)
			continue
		}
		found, foundMain := false, false
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil && isMissing(path, err) {
				continue
			}
			target := realPath(path)
			if target == main {
				foundMain = true
				continue
			}
			found = true
			if f := checkIncluded(path, info, err); f != nil {
				reject(in, f)
			} else if !seen[target] {
				seen[target], files = true, append(files, includedFile{path, in})
			}
		}
		switch {
		case len(files) > maxIncluded:
			reject(in, tooManyFiles())
			return nil
		case !found && foundMain:
			reject(in, &valueError{"matches only the main file", "correct it, or remove it"})
		case !found:
			reject(in, &valueError{"matches no file", "bring the file back, correct the path, or remove it"})
		}
	}
	return files
}

// checkIncluded takes what os.Stat said of the path.
func checkIncluded(path string, info fs.FileInfo, err error) *valueError {
	name := filepath.Base(path)
	switch {
	case err != nil:
		return valueErrorf("repair it, or remove it", "leads to %q, which can't be read: %s", name, withoutPath(err))
	case info.IsDir():
		return valueErrorf("name the files, as in racks/*.yaml", "leads to %q, which is a folder", name)
	case !info.Mode().IsRegular(): // a pipe could block, and can't be read again to see whether it has changed
		return valueErrorf("save its text in a file", "leads to %q, which is a pipe or a device", name)
	case hasControl(path):
		return valueErrorf("rename it", "leads to %q, whose path has a control character", name)
	}
	return nil
}

func realPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// Files lists the main file, and then those that its include names now.
func (inv *Inventory) Files() []string {
	paths := []string{inv.Path}
	for _, file := range findIncluded(inv.Path, inv.includes, func(include, *valueError) {}) {
		paths = append(paths, file.path)
	}
	return paths
}

// Changed reports whether the files that Load read now hold something else: one was edited or is gone, or include
// matches another. What came from a pipe can't be read twice, and never counts as changed.
func (inv *Inventory) Changed() bool {
	if !inv.loaded {
		return false
	}
	info, err := os.Stat(inv.Path)
	isPipe := err == nil && !info.Mode().IsRegular()
	if !isPipe && !hasSum(inv.Path, inv.sums[0]) {
		return true
	}
	broken := false
	files := findIncluded(inv.Path, inv.includes, func(include, *valueError) { broken = true })
	return broken || !slices.EqualFunc(files, inv.sums[1:], func(file includedFile, sum string) bool {
		return hasSum(file.path, sum)
	})
}

func hasSum(path, sum string) bool {
	data, err := readFile(path, maxFileSize)
	return err == nil && hashOf(data) == sum
}
