package store

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// These are what testdata/format1.sql holds.
var (
	fullRecord = fleet.Record{
		Name: "n1", Phase: fleet.PhaseProvisioned, Address: "192.0.2.1", BMC: "198.51.100.1",
		Identity: fleet.Identity{UUID: "4c4c4544-0001-0002-0003-000000000004", Serial: "S1"}, Verified: true,
		HostKey: "ssh-ed25519 AAAA1",
		Disk: &fleet.Disk{
			Device: "/dev/sda", Serial: "D1", WWN: "0x5000c500a1b2c3d4", Model: "M1",
			Paths: []string{"/dev/disk/by-path/pci-0000:00:1f.2-ata-1"}, Size: 4096, Rotational: true, Key: "K1",
		},
		Installer: &fleet.Installer{Address: "192.0.2.77", HostKey: "ssh-ed25519 AAAA2", MAC: "52:54:00:00:00:01"},
		Provision: fleet.Run{
			ID: "r1", Length: 4, MayErase: true, Began: "D1", Chose: fleet.Choice{Disk: "D2", Hints: "its only disk"},
			Steps: []fleet.StepRun{
				{Key: "k1", Title: "install", Attempt: 2, Outcome: fleet.Done, Started: noon, Ended: noon.Add(time.Minute)},
			},
		},
		Teardown: fleet.Run{
			ID: "r2", Length: 3, MayErase: true, Began: "D1", Chose: fleet.Choice{Disk: "D2", Hints: "its only disk"},
			Steps: []fleet.StepRun{
				{Key: "k2", Title: "wipe", Attempt: 1, Outcome: fleet.Failed, Started: noon, Ended: noon.Add(time.Minute)},
			},
		},
		Seat:  &fleet.Seat{Cluster: "main", MemberID: "8e9e05c52164694d", Left: true, Stopped: true},
		Pools: []string{"web"},
		Holds: []fleet.Hold{{Kind: fleet.HoldOff, Who: "alice@ops1", When: noon, Why: "fan", Pending: true, Bulk: true}},
		Fault: &fleet.Fault{Problem: fleet.Problem{Reason: "exit 1", Lasting: true}, Step: "wipe", When: noon, Visible: true},
		Work: &fleet.Work{
			Doing: fleet.Leaving, Step: "wipe", Index: 2, Total: 3, Since: noon, Detail: "waiting", Down: true,
		},
		Drained: "apps", Turn: &fleet.Turn{Verb: "reboot", Had: true, Told: true, Boot: "b1"},
	}
	fullCluster = fleet.ClusterRecord{
		Name: "main", ID: "cdf818194e3a8c32", Token: "t1", Founder: "n1", Ending: true,
		Members: []fleet.Peer{
			{ID: "8e9e05c52164694d", Name: "n1", Address: "192.0.2.1", Endpoint: "192.0.2.1:2379", Learner: true, Worker: true},
		},
	}
	fullEntry = fleet.Entry{
		Time: noon, Who: "alice", Where: "ops1", Run: "r2", Command: "rackhand teardown n1",
		Node: "n1", Action: "wipe", Outcome: "failed", Text: "exit 1",
	}
)

func runSQL(t *testing.T, dir, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(dir, recordsFile))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	require.NoError(t, err)
}

func format1(t *testing.T) string {
	t.Helper()
	statements, err := os.ReadFile("testdata/format1.sql")
	require.NoError(t, err)
	dir := t.TempDir()
	runSQL(t, dir, string(statements))
	return dir
}

func requireAllSet(t *testing.T, path string, v reflect.Value) {
	t.Helper()
	require.False(t, v.IsZero(), "set %s in latestRecord. If a release has this format, add another", path)
	v = reflect.Indirect(v)
	switch {
	case v.Kind() == reflect.Slice:
		requireAllSet(t, path, v.Index(0))
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			requireAllSet(t, path+"."+v.Type().Field(i).Name, v.Field(i))
		}
	}
}

// format2Record adds to fullRecord, which is of format 1, the fields of format 2.
func format2Record() fleet.Record {
	r := fullRecord.Clone()
	r.FormerNames, r.PoolIDs, r.Holds[0].ShutDown = []string{"n0"}, map[string]string{"web": "id1"}, true
	r.Provision.Pending, r.Provision.Proof = []string{"k3"}, "p1"
	r.Teardown.Pending, r.Teardown.Proof = []string{"k4"}, "p2"
	return r
}

// latestRecord adds the fields of format 3. Its JSON is testdata/format3.json.
func latestRecord() fleet.Record {
	r := format2Record()
	pass := &r.Provision
	pass.Name, pass.Sum, pass.Vars, pass.Ran, pass.Closed = "patch", "s1", map[string]string{"zone": "s2"}, true, true
	r.Mirror, pass.BeganMirror, pass.Chose.Mirror = r.Disk, "D3", "D4"
	pass.Erasing = []fleet.EraseState{
		{Key: "k1 D1", Started: noon, Method: "overwrite", Seed: "s4", System: "ssh-ed25519 AAAA", Written: 1, Done: true},
	}
	pass.Staged = map[string]string{"LogicalProc": "Disabled"}
	step := &pass.Steps[0]
	step.Sum, step.Begun, step.Skipped, step.Boot = "s3", true, true, "b2"
	r.Teardown, r.Configure, r.Task, r.BIOS, r.Then = *pass, *pass, *pass, *pass, *pass

	r.SecretFiles, r.Note = []string{"/etc/token"}, &fleet.Note{Text: "fan", Who: "alice", When: noon}
	r.Ack = &fleet.Ack{Who: "alice", When: noon, Sensors: []string{"PSU 2"}, Events: []string{"0123456789abcdef"}}
	r.Turn.OverSSH, r.Halted = true, "main"
	r.Media = "rackhand-a.iso"
	r.Password = &fleet.PasswordChange{Account: "admin@bmc1", Began: noon, Who: "alice", Run: "r1", Pending: true}
	r.BMCPin = fleet.CertificatePin{Host: "bmc:443", Fingerprint: "sha256:ab", When: noon}
	return r
}

// latestCluster adds the fields of format 3.
func latestCluster() fleet.ClusterRecord {
	c := fullCluster
	c.Recovery = &fleet.Recovery{
		Restoring: true, Member: c.Members[0], Token: "t2", File: "/backups/main.db", Sum: "s5",
		Old: []fleet.OldMember{{Peer: c.Members[0], SetAside: true}}, FormerIDs: []string{"91bc3c398fb3c146"},
	}
	return c
}

// latestEntry adds the fields of format 3.
func latestEntry() fleet.Entry {
	e := fullEntry
	e.Erasure = &fleet.Erasure{
		Node: "n1", Model: "M1", Serial: "D1", WWN: "0x5000c500a1b2c3d4", Size: 4096, Method: "overwrite",
		Verified: true, Started: noon, Ended: noon.Add(time.Hour), Who: "alice", Reason: "none",
	}
	return e
}

func TestFormat3OpensWhole(t *testing.T) {
	requireAllSet(t, "Record", reflect.ValueOf(latestRecord()))
	requireAllSet(t, "ClusterRecord", reflect.ValueOf(latestCluster()))
	requireAllSet(t, "Entry", reflect.ValueOf(latestEntry()))

	body, err := os.ReadFile("testdata/format3.json")
	require.NoError(t, err)
	dir := format1(t)
	runSQL(t, dir, `UPDATE meta SET format = 3; UPDATE records SET body = '`+string(body)+`' WHERE name = 'n1'`)
	assert.Equal(t, latestRecord(), load(t, mustOpen(t, dir)).Nodes["n1"])
}

func TestFormat2OpensWhole(t *testing.T) {

	dir := format1(t)
	runSQL(t, dir, `UPDATE meta SET format = 2; UPDATE records SET body = json_set(body,
		'$.former_names', json('["n0"]'), '$.pool_ids', json('{"web": "id1"}'), '$.holds[0].shut_down', json('true'),
		'$.provision.pending', json('["k3"]'), '$.provision.proof', 'p1',
		'$.teardown.pending', json('["k4"]'), '$.teardown.proof', 'p2') WHERE name = 'n1'`)
	assert.Equal(t, format2Record(), load(t, mustOpen(t, dir)).Nodes["n1"])
}

func TestOnlyAWriteShutsOutTheRackhandOfFormat1(t *testing.T) {
	dir := format1(t)
	openAsFormat1 := func() error {
		db, err := openFolder(dir)
		require.NoError(t, err)
		old, err := open(dir, db, migrations[:1])
		if err != nil {
			return err
		}
		return old.Close()
	}
	s := mustOpen(t, dir)
	load(t, s)
	require.NoError(t, openAsFormat1())
	require.NoError(t, s.Note(ctx, fullEntry))
	assert.ErrorContains(t, openAsFormat1(), "from a newer rackhand")
}

func TestFormat1OpensWhole(t *testing.T) {
	s := mustOpen(t, format1(t))
	assert.Equal(t, &State{
		ID: "00112233445566778899aabbccddeeff", Revision: 7, Locks: map[Key]fleet.Holder{},
		Nodes: map[string]fleet.Record{"n1": fullRecord}, Clusters: map[string]fleet.ClusterRecord{"main": fullCluster},
	}, load(t, s))
	entries, err := s.History(ctx, nil, 0)
	require.NoError(t, err)
	assert.Equal(t, []fleet.Entry{fullEntry}, entries)
	require.NoError(t, lock(t, s, NodeKey("n1")).Save(ctx, Change{Nodes: []fleet.Record{fullRecord}, History: entries}))
}

func TestOlderIsMigratedAndNewerRefused(t *testing.T) {
	dir := format1(t)
	openWith := func(next string) (*Store, error) {
		db, err := openFolder(dir)
		require.NoError(t, err)
		return open(dir, db, append(slices.Clone(migrations), next))
	}
	_, err := openWith(`DELETE FROM records; nonsense`)
	require.ErrorContains(t, err, "migrating it failed")
	old := mustOpen(t, dir)
	lease := lock(t, old, NodeKey("n1"))

	newer, err := openWith(`UPDATE records SET body = replace(body, 'fan', 'PSU')`)
	require.NoError(t, err)
	defer newer.Close()
	assert.Equal(t, "PSU", load(t, newer).Nodes["n1"].Holds[0].Why)

	_, err = Open(dir)
	assert.ErrorContains(t, err, "from a newer rackhand")
	_, err = old.Load(ctx)
	assert.ErrorContains(t, err, "from a newer rackhand")
	assert.ErrorContains(t, lease.Save(ctx, nodes(fullRecord)), "from a newer rackhand")
}

func TestCorruptRecordsAreNeverReplaced(t *testing.T) {
	whole, err := os.ReadFile(filepath.Join(format1(t), recordsFile))
	require.NoError(t, err)
	for name, content := range map[string][]byte{
		"empty": {}, "junk": bytes.Repeat([]byte("junk"), 3000), "cut short": whole[:5000],
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			early, path := mustOpen(t, dir), filepath.Join(dir, recordsFile)
			require.NoError(t, os.WriteFile(path, content, 0o600))
			_, err := Open(dir)
			assert.ErrorContains(t, err, dir+": it is corrupt")
			assert.ErrorContains(t, early.Create(ctx), dir+": it is corrupt")
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, content, after)
		})
	}
	t.Run("one record", func(t *testing.T) {
		dir := format1(t)
		runSQL(t, dir, `UPDATE records SET body = '{' WHERE name = 'n1'`)
		_, err := mustOpen(t, dir).Load(ctx)
		assert.ErrorContains(t, err, "corrupt (the record of node n1")
	})
}
