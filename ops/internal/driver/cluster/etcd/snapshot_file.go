package etcd

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// A snapshot is a bbolt database, whose size is a multiple of this, and then the database's SHA-256.
const snapshotBlock = 512

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", cluster.ErrDamaged, fmt.Sprintf(format, args...))
}

func (d recoverer) Verify(path string) (fleet.Backup, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fleet.Backup{}, err
	}
	if !info.Mode().IsRegular() {
		return fleet.Backup{}, errors.New("it is not a regular file")
	}
	if info.Size() <= snapshotBlock || info.Size()%snapshotBlock != sha256.Size {
		return fleet.Backup{}, damagedf("it doesn't end in a checksum, so it is cut short or is no etcd snapshot")
	}
	file, err := os.Open(path)
	if err != nil {
		return fleet.Backup{}, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, info.Size()-sha256.Size); err != nil {
		return fleet.Backup{}, err
	}
	stored := make([]byte, sha256.Size)
	if _, err := io.ReadFull(file, stored); err != nil {
		return fleet.Backup{}, err
	}
	if !bytes.Equal(stored, hash.Sum(nil)) {
		return fleet.Backup{}, damagedf("its checksum doesn't match what it holds")
	}
	hash.Write(stored)
	backup, err := readDatabase(path, info.Size())
	backup.Size, backup.Sum = info.Size(), hex.EncodeToString(hash.Sum(nil))
	return backup, err
}

// readDatabase visits every key. bbolt maps the file into memory, and panics or faults on a page that is damaged.
func readDatabase(path string, size int64) (backup fleet.Backup, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = damagedf("a page of its database can't be read")
		}
	}()
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return backup, damagedf("it holds no database (%v)", err)
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		keys, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if tx.Size() > size || keys == nil || meta == nil {
			return damagedf("its database is cut short, or is not etcd's")
		}
		if err := tx.ForEach(func(_ []byte, b *bbolt.Bucket) error { return checkOrder(b) }); err != nil {
			return err
		}
		// A key begins with its revision. Compaction may have dropped the latest, if that was a deletion.
		last, _ := keys.Cursor().Last()
		backup.Revision = int64(max(1, leadingNumber(last), leadingNumber(meta.Get([]byte("finishedCompactRev")))))
		backup.Index = leadingNumber(meta.Get([]byte("consistent_index")))
		backup.Members = readMembers(tx.Bucket([]byte("members")))
		return nil
	})
	return backup, err
}

func checkOrder(b *bbolt.Bucket) error {
	var previous []byte
	return b.ForEach(func(key, _ []byte) error {
		if previous != nil && bytes.Compare(previous, key) >= 0 {
			return damagedf("the keys of its database are out of order")
		}
		previous = key
		return nil
	})
}

func leadingNumber(b []byte) uint64 {
	if len(b) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

// readMembers gives the only sign of which cluster a snapshot is from, since it doesn't hold the cluster's ID.
func readMembers(b *bbolt.Bucket) (peers []fleet.Peer) {
	if b == nil {
		return nil
	}
	cursor := b.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		var m struct {
			ID       uint64   `json:"id"`
			Name     string   `json:"name"`
			PeerURLs []string `json:"peerURLs"`
		}
		if json.Unmarshal(value, &m) != nil {
			continue
		}
		peer := fleet.Peer{ID: formatID(m.ID), Name: fleet.Clean(m.Name)}
		if urls := parseURLs(m.PeerURLs); len(urls) > 0 {
			peer.Address = fleet.Clean(urls[0].Hostname())
		}
		peers = append(peers, peer)
	}
	return peers
}
