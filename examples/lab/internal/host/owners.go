package host

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
)

// accounts are the users of every host, by name and by number. Each has a group of the same name.
var accounts = map[string]string{
	"root": "root", "0": "root", "daemon": "daemon", "1": "daemon", "www-data": "www-data", "33": "www-data",
	"chrony": "chrony", "100": "chrony", "etcd": "etcd", "101": "etcd", "nobody": "nobody", "65534": "nobody",
}

type owner struct{ user, group string }

// owners remembers what chown was told, since the real files all belong to whoever runs the lab.
type owners struct {
	mu    sync.Mutex
	files []*ownedFile
}

// An ownedFile is kept open, so that it is recognised after a rename and no new file can get its inode.
type ownedFile struct {
	owner
	file *os.File
	info fs.FileInfo
}

// find is called with o.mu held.
func (o *owners) find(info fs.FileInfo) *ownedFile {
	for _, f := range o.files {
		if os.SameFile(f.info, info) {
			return f
		}
	}
	return nil
}

func (o *owners) of(info fs.FileInfo) owner {
	o.mu.Lock()
	defer o.mu.Unlock()
	if f := o.find(info); f != nil {
		return f.owner
	}
	return owner{"root", "root"}
}

// set takes the file over. An empty user or group stays as it is.
func (o *owners) set(file *os.File, to owner) error {
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	f := o.find(info)
	if f == nil {
		f = &ownedFile{owner{"root", "root"}, file, info}
		o.files = append(o.files, f)
	} else {
		err = file.Close()
	}
	f.owner = owner{cmp.Or(to.user, f.user), cmp.Or(to.group, f.group)}
	return err
}

func (o *owners) close() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, f := range o.files {
		err = errors.Join(err, f.file.Close())
	}
	o.files = nil
	return err
}

func chown(c *call, f flags, args []string) error {
	user, group, colon := strings.Cut(args[0], ":")
	if colon && group == "" {
		group = user
	}
	switch {
	case user != "" && accounts[user] == "":
		return fmt.Errorf("invalid user %q", args[0])
	case group != "" && accounts[group] == "":
		return fmt.Errorf("invalid group %q", args[0])
	}
	return each(args[1:], func(name string) error {
		return c.changeOwner(name, owner{accounts[user], accounts[group]}, f.has("R"))
	})
}

func (c *call) changeOwner(name string, to owner, recursive bool) error {
	file, err := c.disk().Open(c.rooted(name))
	if err != nil {
		return pathError(name, err)
	}
	if err := c.system.host.owners.set(file, to); err != nil || !recursive || !c.isDir(name) {
		return err
	}
	entries, err := c.readDir(name)
	for _, entry := range entries {
		err = errors.Join(err, c.changeOwner(path.Join(name, entry.Name()), to, true))
	}
	return err
}
