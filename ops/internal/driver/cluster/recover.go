package cluster

import (
	"context"
	"errors"
	"os"

	"github.com/rackhand/rackhand/ops/fleet"
)

// ErrDamaged marks a snapshot or a database that was read to its end, and is of no use.
var ErrDamaged = errors.New("damaged")

// Recoverable is a Driver whose cluster can be saved, and rebuilt from what was saved.
type Recoverable interface {
	Recoverer() Recoverer
}

// A Recoverer does that. Unlike the Driver's, its methods also work on a node whose member is a static pod.
type Recoverer interface {
	// Probe asks the node's member over the network. It sets Serves, HasLeader and Data, or nothing if none answers.
	Probe(ctx context.Context, known Known, node Node) fleet.Standing
	// Runs asks the node itself whether its member runs, so that a firewall can't make it seem stopped.
	Runs(ctx context.Context, node Node) (bool, error)
	// ReadData reads the database on the node's disk. It returns nil if there is none.
	ReadData(ctx context.Context, node Node) (*fleet.Backup, error)
	// Tool names the program that restores a snapshot on the node, if any, and says whether it can raise the revision.
	Tool(ctx context.Context, node Node) (name string, bumps bool, err error)

	// Save writes a snapshot of the node's member to an empty file.
	Save(ctx context.Context, known Known, node Node, to *os.File) error
	// Verify reads a whole snapshot on this machine.
	Verify(path string) (fleet.Backup, error)

	// Halt stops the node's member, and keeps it from starting at the next boot.
	Halt(ctx context.Context, node Node) error
	// SetAside is Halt, and then moves the member's data out of the way, if it has any.
	SetAside(ctx context.Context, node Node) error
	// Stage makes the data of a new cluster from a snapshot, beside the node's own data.
	// It does nothing, and needs no file, if that was done for this token before.
	Stage(ctx context.Context, node Node, token, path string) error
	// Restore sets the node's data aside, puts the staged data in its place, and waits until that member is healthy.
	// Data that came from this token is never replaced, since it may have taken writes.
	Restore(ctx context.Context, node Node, token string) (fleet.ClusterView, error)
	// Rejoin is Start for a node that known lists as a voter, and Join for any other.
	Rejoin(ctx context.Context, known Known, node Node) error
}
