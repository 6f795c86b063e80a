package inventory

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/template"
)

// templateData is all that a template sees of a node. It has no secrets (R11).
type templateData struct {
	Name, Address, Cluster, Rack string
	MAC                          []string
	Labels, Vars                 map[string]string
}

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
	var out bytes.Buffer
	t, err := template.New(filepath.Base(u.From)).Option("missingkey=error").Parse(string(text))
	if err == nil {
		err = t.Execute(&out, templateData{n.Name, n.Address, n.clusterName(), n.Rack, n.MAC, n.Labels, n.Vars})
	}
	if err != nil {
		return nil, fmt.Errorf("%w; fix %s, or the node's vars and labels", err, u.From)
	}
	return io.NopCloser(&out), nil
}

func (u *Upload) unreadable(err error) error {
	return fmt.Errorf("upload source %s can't be read: %w; fix the file, or from in the inventory", u.From, withoutPath(err))
}
