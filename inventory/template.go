package inventory

import (
	"bytes"
	"fmt"
	"path/filepath"
	"text/template"
)

// TemplateData is all that a template sees of a node. It has no secrets.
// Templates that need more are given a struct that embeds it.
type TemplateData struct {
	Name, Address, Cluster, Rack string
	MAC                          []string
	Labels, Vars                 map[string]string
}

// TemplateData returns what templates see of the node.
func (n *Node) TemplateData() TemplateData {
	return TemplateData{n.Name, n.Address, n.clusterName(), n.Rack, n.MAC, n.Labels, n.Vars}
}

// Render runs a text/template, in which a missing key is an error. The path only names it.
func Render[Data any](path, text string, data Data) ([]byte, error) {
	var out bytes.Buffer
	t, err := template.New(filepath.Base(path)).Option("missingkey=error").Parse(text)
	if err == nil {
		err = t.Execute(&out, data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; fix %s, or the node's vars and labels", err, path)
	}
	return out.Bytes(), nil
}
