// Package inventory turns a YAML hardware inventory into a validated, resolved value.
// It touches no network, and reads a secret only when asked for its value.
package inventory

// Inventory is a loaded file. Nothing changes it after loading, so goroutines may share it.
type Inventory struct {
	Path string // absolute
	Name string
	// Hash changes whenever the text of the file, or of one that it includes, does.
	// A confirmation is tied to it.
	Hash string
	// Store is the absolute path of the store's folder. It is empty where Database holds a PostgreSQL URL.
	Store    string
	Database Secret
	// Jump is the chain of jump hosts, the nearest first.
	Jump []Hop

	Nodes     []*Node // in the files' order, ranges expanded
	Workflows map[string]*Workflow
	Tasks     map[string]*Task
	Clusters  map[string]*Cluster
	Pools     map[string]*Pool
	Netboot   *Netboot // nil when there is none
	Notify    *Notify  // likewise

	// Warnings are what is valid, and probably not what was meant.
	Warnings Problems

	loaded   bool // from a file, by Load
	includes []include
	sums     []string // of the main file, and of each included one
	groups   []string
	byName   map[string]*Node
	redact   func(string) string // a function, so that printing an Inventory can't reach the secrets
	conceal  func(string)
}

// Node returns the node of that name, or nil.
func (inv *Inventory) Node(name string) *Node { return inv.byName[name] }
