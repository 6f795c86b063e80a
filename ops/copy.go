package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/loop"
)

// A Transfer sends the file Local to the path Remote on nodes. With Fetch, it fetches the file Remote into
// a sub-folder of Local for each node. A relative Remote starts at the login's home.
type Transfer struct {
	Local, Remote string
	Fetch         bool
}

// String says what it does, for a plan or the history.
func (t Transfer) String() string {
	if t.Fetch {
		return "fetch " + t.Remote + " into " + t.Local
	}
	return "send " + t.Local + " to " + t.Remote
}

// Check finds what is wrong with a transfer without asking any node, and changes nothing.
func (t Transfer) Check() error {
	if t.Local == "" || t.Remote == "" {
		return usage(errors.New("copy needs a path on each side"))
	}
	info, err := os.Stat(t.Local)
	if t.Fetch {
		name := path.Base(t.Remote)
		switch {
		case strings.HasSuffix(t.Remote, "/"), t.Remote == "~", name == ".", name == "..":
			return usage(fmt.Errorf("%q is a folder, and copy takes one file; pack it with tar first", t.Remote))
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && !info.IsDir():
			return usage(fmt.Errorf("%q is not a folder; each node's file goes into a sub-folder of it", t.Local))
		}
		return usage(localError(t.Local, err))
	}
	if err == nil && !info.Mode().IsRegular() {
		return usage(fmt.Errorf("%q is not a regular file; pack a folder with tar first", t.Local))
	}
	file, err := os.Open(t.Local)
	if err != nil {
		return usage(localError(t.Local, err))
	}
	return file.Close()
}

// localError names the path as the operator knows it, and leaves out the system call.
func localError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q on this machine: %w", name, withoutCall(err))
}

func withoutCall(err error) error {
	switch e := err.(type) { //nolint:errorlint // only the outermost is to go
	case *fs.PathError:
		return withoutCall(e.Err)
	case *os.LinkError:
		return withoutCall(e.Err)
	}
	return err
}

// Copied is how a transfer ended for one node.
type Copied struct {
	Node string
	// Path is the file that was written: on the node or, for a fetch, on this machine.
	Path    string
	Bytes   int64
	Problem *fleet.Problem
}

// Text says what was written, or why nothing was.
func (c Copied) Text() string {
	if c.Problem != nil {
		return c.Problem.Reason
	}
	return fmt.Sprintf("wrote %s (%d bytes)", c.Path, c.Bytes)
}

// A copier moves one node's file.
type copier interface {
	copy(ctx context.Context, node string, host driver.Host) (to string, size int64, err error)
	io.Closer
}

// Copy carries out a transfer on the nodes, in parallel. A file is replaced only once all of it has arrived.
// It calls each from one goroutine at a time.
func (e *Engine) Copy(ctx context.Context, names []string, t Transfer, each func(Copied)) error {
	if e.opts.ReadOnly {
		return errReadOnly
	}
	c, err := t.open()
	if err != nil {
		return err
	}
	defer c.Close()
	var mu sync.Mutex
	results := map[string]Copied{}
	work := func(ctx context.Context, n *inventory.Node, host driver.Host, _ func(string)) (string, error) {
		to, size, err := c.copy(ctx, n.Name, host)
		if err != nil {
			return "", err
		}
		mu.Lock()
		defer mu.Unlock()
		results[n.Name] = Copied{Path: e.text.Sanitize(to), Bytes: size}
		return results[n.Name].Text(), nil
	}
	ended := func(node string, err error) {
		mu.Lock()
		defer mu.Unlock()
		result := results[node]
		result.Node, result.Problem = node, fault.Problem(err, e.text)
		each(result)
	}
	job := directRun{command: loop.Copy, text: t.String(), createsStore: true, work: work, ended: ended}
	return job.run(ctx, e, names)
}

func (t Transfer) open() (copier, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	if t.Fetch {
		if err := os.MkdirAll(t.Local, 0o777); err != nil {
			return nil, usage(localError(t.Local, err))
		}
		folder, err := os.OpenRoot(t.Local)
		return fetcher{folder, t.Remote}, usage(localError(t.Local, err))
	}
	file, err := os.Open(t.Local)
	if err != nil {
		return nil, usage(localError(t.Local, err))
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(usage(localError(t.Local, err)), file.Close())
	}
	return sender{file, info, t.Remote}, nil
}

// A sender reads one open file for all the nodes, so they get the same even if its name is given to another meanwhile.
type sender struct {
	*os.File
	opened fs.FileInfo
	to     string
}

func (s sender) copy(ctx context.Context, _ string, host driver.Host) (string, int64, error) {
	target, err := ssh.FindTarget(ctx, host, s.to, filepath.Base(s.Name()))
	if err != nil {
		return "", 0, err
	}
	if !target.Exists {
		target.Mode = s.opened.Mode().Perm()
	}
	content := &unchangedReader{file: s.File, opened: s.opened}
	return target.Path, s.opened.Size(), host.UploadAs(ctx, target.Owner, target.Path, target.Mode, content)
}

// An unchangedReader fails at the end of a file that was written to since it was opened, so that no node keeps a mix.
type unchangedReader struct {
	file   *os.File
	opened fs.FileInfo
	offset int64
}

func (r *unchangedReader) Read(p []byte) (int, error) {
	n, err := r.file.ReadAt(p, r.offset)
	r.offset += int64(n)
	if !errors.Is(err, io.EOF) && r.offset <= r.opened.Size() {
		return n, err
	}
	now, err := r.file.Stat()
	if err != nil {
		return n, err
	}
	if r.offset != r.opened.Size() || !now.ModTime().Equal(r.opened.ModTime()) {
		return n, fmt.Errorf("%s changed while it was being sent", r.file.Name())
	}
	return n, io.EOF
}

// A fetcher takes only bytes from a node, and never a name. The Root also stops a link from leading out of the folder.
type fetcher struct {
	*os.Root
	from string
}

func (f fetcher) copy(ctx context.Context, node string, host driver.Host) (string, int64, error) {
	overSSH, ok := host.(*ssh.Host)
	if !ok {
		return "", 0, errors.New("files are fetched only over SSH")
	}
	name, temporary := filepath.Join(node, path.Base(f.from)), ".rackhand-"+rand.Text()
	shown := filepath.Join(f.Name(), name)
	// What root read on a node is not for every user of this machine.
	file, err := f.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", 0, localError(shown, err)
	}
	defer func() { _ = f.Remove(temporary) }() // it has gone if all went well
	defer file.Close()
	size, err := ssh.Download(ctx, overSSH, f.from, file)
	if _, local := errors.AsType[*fs.PathError](err); local && size > 0 {
		return "", 0, localError(shown, err)
	} else if err != nil {
		return "", 0, err
	}
	if err = errors.Join(file.Sync(), file.Close()); err == nil {
		err = f.MkdirAll(node, 0o777)
	}
	if err == nil {
		err = f.Rename(temporary, name)
	}
	return shown, size, localError(shown, err)
}
