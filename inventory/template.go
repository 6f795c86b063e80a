package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"text/template"
)

// TemplateData is all that a template sees of a node. It has no secrets.
// Templates that need more are given a struct that embeds it.
type TemplateData struct {
	Name, Address, Cluster, Rack string
	MAC                          []string
	Labels, Vars                 map[string]string

	peers *peers
}

// TemplateData returns what templates see of the node.
func (n *Node) TemplateData() TemplateData {
	return TemplateData{n.Name, n.Address, n.clusterName(), n.Rack, n.MAC, n.Labels, n.Vars, n.peers}
}

// Render runs a text/template, in which a missing key is an error. The path only names it.
func Render[Data any](path, text string, data Data) ([]byte, error) {
	var out bytes.Buffer
	t := template.New(filepath.Base(path)).Option("missingkey=error")
	if of, ok := any(data).(interface {
		nodes(...string) ([]TemplateData, error)
	}); ok {
		t.Funcs(template.FuncMap{"nodes": of.nodes})
	}
	t, err := t.Parse(text)
	if err == nil {
		err = t.Execute(&out, data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; fix %s, or the node's vars and labels", err, path)
	}
	return out.Bytes(), nil
}

// peers gives templates the other nodes. It keeps each list, since every node's template asks for the same ones.
type peers struct {
	all   Inventory // with only what a selector reads
	mu    sync.Mutex
	lists map[string][]TemplateData
}

func (inv *Inventory) linkPeers() {
	p := &peers{
		all:   Inventory{Nodes: inv.Nodes, Clusters: inv.Clusters, Pools: inv.Pools, groups: inv.groups},
		lists: map[string][]TemplateData{},
	}
	for _, n := range inv.Nodes {
		n.peers = p
	}
}

// nodes is the template function that lists the nodes which match all the terms, less the absent ones.
func (d TemplateData) nodes(terms ...string) ([]TemplateData, error) {
	p, sel := d.peers, Selector{Labels: terms, All: true}
	if p == nil {
		return nil, errors.New("the node is not part of an inventory")
	}
	if len(p.all.LiveKeys(sel)) > 0 {
		return nil, errors.New("a template can choose nodes only by what the inventory says of them")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	id := fmt.Sprintf("%q", terms)
	if list, known := p.lists[id]; known {
		return list, nil
	}
	chosen, err := p.all.Select(sel, nil)
	if err != nil {
		return nil, err
	}
	// A typo must not be rolled out as an empty list.
	if unmatched := p.all.Unmatched(sel); len(unmatched) > 0 {
		return nil, unmatched[0]
	}
	var list []TemplateData
	for _, n := range chosen {
		if !n.Absent {
			list = append(list, n.TemplateData())
		}
	}
	p.lists[id] = list
	return list, nil
}
