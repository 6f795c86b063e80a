-- A store in format 1, with every field of every record set. It must always open whole.
PRAGMA journal_mode = WAL;
CREATE TABLE meta (format INTEGER NOT NULL, id TEXT NOT NULL, revision BIGINT NOT NULL, lock_revision BIGINT NOT NULL);
CREATE TABLE records (kind TEXT NOT NULL, name TEXT NOT NULL, revision BIGINT NOT NULL, body TEXT, PRIMARY KEY (kind, name));
CREATE INDEX records_by_revision ON records (revision);
CREATE TABLE locks (kind TEXT NOT NULL, name TEXT NOT NULL, owner TEXT NOT NULL, lease TEXT NOT NULL,
	who TEXT NOT NULL, pid BIGINT NOT NULL, command TEXT NOT NULL, since TEXT NOT NULL,
	run TEXT NOT NULL, cancelled_by TEXT NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE history (id INTEGER PRIMARY KEY, node TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX history_by_node ON history (node, id);
CREATE TABLE grants (id TEXT PRIMARY KEY, host TEXT NOT NULL, owner TEXT NOT NULL, body TEXT NOT NULL);
INSERT INTO meta VALUES (1, '00112233445566778899aabbccddeeff', 7, 3);
INSERT INTO records VALUES ('node', 'n1', 7, '{
  "name": "n1", "phase": "provisioned", "address": "192.0.2.1", "bmc": "198.51.100.1",
  "identity": {"uuid": "4c4c4544-0001-0002-0003-000000000004", "serial": "S1"}, "verified": true,
  "host_key": "ssh-ed25519 AAAA1",
  "disk": {"device": "/dev/sda", "serial": "D1", "wwn": "0x5000c500a1b2c3d4", "model": "M1",
    "paths": ["/dev/disk/by-path/pci-0000:00:1f.2-ata-1"], "size": 4096, "rotational": true, "key": "K1"},
  "installer": {"address": "192.0.2.77", "host_key": "ssh-ed25519 AAAA2", "mac": "52:54:00:00:00:01"},
  "provision": {"id": "r1", "length": 4, "may_erase": true, "began": "D1", "chose": {"disk": "D2", "hints": "its only disk"}, "steps": [{"key": "k1", "title": "install", "attempt": 2, "outcome": "done",
    "started": "2026-03-04T12:00:00Z", "ended": "2026-03-04T12:01:00Z"}]},
  "teardown": {"id": "r2", "length": 3, "may_erase": true, "began": "D1", "chose": {"disk": "D2", "hints": "its only disk"}, "steps": [{"key": "k2", "title": "wipe", "attempt": 1, "outcome": "failed",
    "started": "2026-03-04T12:00:00Z", "ended": "2026-03-04T12:01:00Z"}]},
  "seat": {"cluster": "main", "member_id": "8e9e05c52164694d", "left": true, "stopped": true},
  "pools": ["web"],
  "holds": [{"kind": "power off", "who": "alice@ops1", "when": "2026-03-04T12:00:00Z", "why": "fan", "pending": true, "bulk": true}],
  "fault": {"reason": "exit 1", "lasting": true, "step": "wipe", "when": "2026-03-04T12:00:00Z", "visible": true},
  "drained": "apps", "turn": {"verb": "reboot", "had": true, "told": true, "boot": "b1"},
  "work": {"doing": "leaving", "step": "wipe", "index": 2, "total": 3, "since": "2026-03-04T12:00:00Z",
    "detail": "waiting", "down": true}}');
INSERT INTO records VALUES ('node', 'dropped', 5, NULL);
INSERT INTO records VALUES ('cluster', 'main', 2, '{
  "name": "main", "id": "cdf818194e3a8c32", "token": "t1", "founder": "n1", "ending": true,
  "members": [{"id": "8e9e05c52164694d", "name": "n1", "address": "192.0.2.1", "endpoint": "192.0.2.1:2379", "learner": true, "worker": true}]}');
INSERT INTO locks VALUES ('node', 'n1', 'ffeeddccbbaa99887766554433221100', '0123456789abcdef0123456789abcdef',
  'alice@ops1', 41, 'rackhand teardown n1', '2026-03-04T12:00:00Z', 'r2', 'bob@ops2');
INSERT INTO history VALUES (1, 'n1', '{"time": "2026-03-04T12:00:00Z", "who": "alice", "where": "ops1", "run": "r2",
  "command": "rackhand teardown n1", "node": "n1", "action": "wipe", "outcome": "failed", "text": "exit 1"}');
