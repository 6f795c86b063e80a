package fleet

import (
	"cmp"
	"fmt"
	"time"
)

// An Erasure is the record of one secure erase of one disk, whether or not it succeeded.
type Erasure struct {
	Node   string `json:"node"`
	Model  string `json:"model"`
	Serial string `json:"serial"`
	WWN    string `json:"wwn"`
	Size   int64  `json:"size_bytes"`
	// Method is empty if the drive couldn't be asked what it has.
	Method string `json:"method"`
	// Verified says that the drive reported success, and that no pattern planted on it before was left.
	Verified bool      `json:"verified"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended"`
	Who      string    `json:"who"`
	// Reason says why it is not verified.
	Reason string `json:"reason"`
}

// String says which disk it was and how it went, without the node.
func (e Erasure) String() string {
	disk := fmt.Sprintf("disk %s (%s)", cmp.Or(e.Serial, e.WWN, "with no serial"), Bytes(e.Size))
	if !e.Verified {
		return disk + " is NOT erased: " + e.Reason
	}
	return disk + " was erased by " + e.Method + ", and verified"
}

// EraseState is how far a step has come with the secure erase of one drive.
type EraseState struct {
	// Key names the step and the drive.
	Key     string    `json:"key"`
	Started time.Time `json:"started,omitzero"`
	Method  string    `json:"method,omitempty"`
	// Seed makes the patterns. It is set once they have been read back from the drive.
	Seed string `json:"seed,omitempty"`
	// System is the host key of the in-memory system that planted them, or that has seen the drive at work since.
	System string `json:"system,omitempty"`
	// Written is how many bytes an overwrite has synced.
	Written int64 `json:"written,omitempty"`
	Done    bool  `json:"done,omitempty"`
}
