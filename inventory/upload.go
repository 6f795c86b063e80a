package inventory

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// Open returns what is to be uploaded to n: the file or, with Template, its rendering by text/template.
// A template sees .Name, .Address, .Cluster, .Rack, .MAC, .Labels and .Vars. A missing key is an error.
func (u *Upload) Open(n *Node) (io.ReadCloser, error) {
	// A pipe would block, and would have nothing left for a second node.
	if info, err := os.Stat(u.From); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("upload source %s is not a regular file; name one file in from", u.From)
	}
	if u.Template {
		return u.render(n)
	}
	f, err := os.Open(u.From)
	if err != nil {
		return nil, u.unreadable(err)
	}
	return f, nil
}

func (u *Upload) render(n *Node) (io.ReadCloser, error) {
	text, err := readFile(u.From, maxFileSize)
	if err != nil {
		return nil, u.unreadable(err)
	}
	out, err := Render(u.From, string(text), n.TemplateData())
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(out)), nil
}

func (u *Upload) unreadable(err error) error {
	return fmt.Errorf("upload source %s can't be read: %w; fix the file, or from in the inventory",
		u.From, withoutPath(err))
}
