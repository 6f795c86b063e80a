package etcd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// stallTimeout is how long a snapshot may stand still. Its whole time depends on its size, and so has no limit.
const stallTimeout = 30 * time.Second

// endpointFor prefers the endpoint that the member itself has announced.
func (d recoverer) endpointFor(known cluster.Known, node cluster.Node) string {
	if m := node.Key().Find(known.Listed()); m != nil {
		return d.endpointOf(m.Peer)
	}
	return d.endpoint(node.Address)
}

func (d recoverer) Probe(ctx context.Context, known cluster.Known, node cluster.Node) fleet.Standing {
	status, err := d.status(ctx, d.endpointFor(known, node))
	if err != nil {
		return fleet.Standing{}
	}
	return fleet.Standing{
		Serves: formatID(status.GetHeader().GetClusterId()), HasLeader: status.Leader != 0,
		Data: &fleet.Backup{Revision: status.GetHeader().GetRevision(), Index: status.RaftAppliedIndex},
	}
}

// Save asks etcd, and otherwise copies the database from the disk. A member without quorum may give no snapshot:
// it can't check a password, and after a restart it serves no clients at all. It also takes no writes,
// so its file stands still. That of a member with a leader is never copied.
func (d recoverer) Save(ctx context.Context, known cluster.Known, node cluster.Node, to *os.File) error {
	endpoint := d.endpointFor(known, node)
	status, err := d.status(ctx, endpoint)
	if err == nil {
		if err := checkID(endpoint, status.GetHeader(), known.ID); err != nil {
			return err
		}
		led := status.Leader != 0
		if err = d.stream(ctx, endpoint, known.ID, led, to); err == nil || led {
			return err
		}
	}
	if guardErr := known.Guard(ctx); guardErr != nil {
		return fmt.Errorf("%w, and its database is not copied: %w", err, guardErr)
	}
	report(node.Progress, "copying the database from the disk, since "+err.Error())
	if _, err := to.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := to.Truncate(0); err != nil {
		return err
	}
	return d.on(ctx, node, func(d recoverer, node cluster.Node) error { return d.copyDatabase(ctx, node, to) })
}

func (d recoverer) stream(ctx context.Context, endpoint, clusterID string, mayLogIn bool, to io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(stallTimeout, cancel)
	defer stalled.Stop()
	l, err := d.connect(ctx, endpoint)
	if err != nil {
		return err
	}
	defer l.close()
	var writeErr error
	receive := func(ctx context.Context) error {
		parts, err := pb.NewMaintenanceClient(l).Snapshot(ctx, &pb.SnapshotRequest{})
		for err == nil && writeErr == nil {
			var part *pb.SnapshotResponse
			if part, err = parts.Recv(); err == nil {
				stalled.Reset(stallTimeout)
				_, writeErr = to.Write(part.Blob)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	// The connection has one socket, so the member that answers this is the one that sends the snapshot.
	status, err := pb.NewMaintenanceClient(l).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return l.fault(ctx, endpoint, err)
	}
	if err := checkID(endpoint, status.GetHeader(), clusterID); err != nil {
		return err
	}
	if mayLogIn {
		err = d.streamWithLogin(ctx, l, receive)
	} else {
		err = receive(ctx)
	}
	if writeErr != nil {
		return writeErr
	}
	return l.fault(ctx, endpoint, err)
}

// streamWithLogin gives a stream the login that the connection gives to single calls.
func (d recoverer) streamWithLogin(ctx context.Context, l *connection, receive func(context.Context) error) error {
	const method = "/etcdserverpb.Maintenance/Snapshot"
	return d.withLogin(ctx, method, nil, nil, l.ClientConn,
		func(ctx context.Context, called string, req, reply any, conn *grpc.ClientConn, _ ...grpc.CallOption) error {
			if called == method {
				return receive(ctx)
			}
			return conn.Invoke(ctx, called, req, reply)
		})
}

// copyDatabase adds the checksum that makes a database a snapshot.
func (d recoverer) copyDatabase(ctx context.Context, node cluster.Node, to io.Writer) error {
	dir, err := d.dataDir(ctx, node)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := node.Fetch(ctx, path.Join(dir, databaseFile), io.MultiWriter(to, hash)); err != nil {
		return fmt.Errorf("copying etcd's database from %s: %w", dir, err)
	}
	_, err = to.Write(hash.Sum(nil))
	return err
}

func (d recoverer) ReadData(ctx context.Context, node cluster.Node) (backup *fleet.Backup, err error) {
	err = d.on(ctx, node, func(d recoverer, node cluster.Node) error {
		if has, err := d.HasData(ctx, node); err != nil || !has {
			return err
		}
		dir, err := d.dataDir(ctx, node)
		if err != nil {
			return err
		}
		out, err := node.Ask(ctx, hasDatabaseScript, map[string]string{"ETCD_DATA_DIR": dir})
		switch {
		case err != nil:
			return err
		case lastLine(out) == "denied":
			return fault.Errorf(fault.Permanent, "the login may not read etcd's data in %s; set ssh.sudo", dir)
		case lastLine(out) != "yes":
			return damagedf("%s has no database", dir)
		}
		file, err := os.CreateTemp("", "rackhand-etcd-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if err := errors.Join(d.copyDatabase(ctx, node, file), file.Close()); err != nil {
			return err
		}
		read, err := d.Verify(file.Name())
		if err == nil {
			backup = &read
		}
		return err
	})
	return backup, err
}
