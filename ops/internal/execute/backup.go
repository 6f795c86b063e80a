package execute

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rackhand/rackhand/internal/newfile"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// backupFolder is where backups go by default, beside the inventory.
const backupFolder = "rackhand-backups"

// electionWatch is how long members that could elect a leader among themselves must fail to, before a recovery.
const electionWatch = 5 * time.Second

// backUp saves a snapshot of the node's member on this machine.
type backUp struct {
	recovery
	noIntent
}

// check is for a backup that other steps will rely on.
func (a backUp) check(ctx context.Context) error {
	if !slices.ContainsFunc(a.later, func(s plan.Step) bool { return s.Action == plan.ActHalt }) {
		return nil
	}
	err := poll(ctx, electionWatch, func() (bool, error) {
		x, err := a.checkStillLost(ctx, 0)
		if err != nil {
			return false, err
		}
		c, running := x.snap.Cluster(a.cluster), 0
		for _, m := range c.Members {
			if n := x.snap.Node(m.Node); n != nil && m.Votes() && plan.CheckDown(n, true) != nil {
				running++
			}
		}
		voters, _ := c.Voters()
		return running < fleet.Majority(voters), nil
	})
	return onTimeout(err, nil)
}

// run gives the file its name only once it is whole and verified, so that no crash leaves one that seems a backup.
func (a backUp) run(ctx context.Context) error {
	path, err := a.destination()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	known := a.known()
	known.ID = a.snapshot.Cluster(a.cluster).ID
	known.Check = func(ctx context.Context) error {
		x, _, err := a.examineAll(ctx)
		if err != nil {
			return err
		}
		return plan.CheckQuorumLost(a.inv, x.snap, a.cluster, forcesQuorum(a.plan.Request))
	}
	if err := a.recoverer().Save(ctx, known, a.target(), file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	backup, err := a.recoverer().Verify(file.Name())
	if err != nil {
		return fmt.Errorf("the snapshot is not kept: %w", err)
	}
	if seen := a.seen.Seen.Standing.Data; seen != nil && backup.Revision < seen.Revision {
		return transientf("the snapshot is not kept: it has revision %d, but the member had %d",
			backup.Revision, seen.Revision)
	}
	if err := newfile.Publish(file.Name(), path); err != nil {
		return err
	}
	a.shared.path, a.shared.source, a.shared.backup = path, a.Node, &backup
	text := fmt.Sprintf("saved %s: revision %d, %d bytes, SHA-256 %s", path, backup.Revision, backup.Size, backup.Sum)
	a.event(fleet.Event{Type: fleet.Notice, Text: text})
	entry := a.stamp
	entry.Time, entry.Node, entry.Action, entry.Outcome = time.Now(), a.Node, string(a.Action), "seen"
	entry.Text = a.text.Sanitize(text)
	return a.record.save(entry)
}

func (a backUp) destination() (string, error) {
	to := a.plan.Request.To
	if to == "" {
		to = filepath.Join(filepath.Dir(a.inv.Path), backupFolder)
		err := os.Mkdir(to, 0o700)
		if err == nil {
			// The inventory is often in Git, and a snapshot holds every secret of the cluster.
			err = os.WriteFile(filepath.Join(to, ".gitignore"), []byte("*\n"), 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	if info, err := os.Stat(to); err == nil && info.IsDir() {
		return filepath.Join(to, a.cluster+"-"+a.stamp.Run+".db"), nil
	}
	return to, nil
}
