package fleet

import "time"

// CertificatePin is a Redfish BMC's certificate that an operator has accepted.
type CertificatePin struct {
	// Host is the BMC's host and port at the time. By it, the pin also serves a node that has been renamed,
	// and the other systems of that BMC.
	Host        string    `json:"host"`
	Fingerprint string    `json:"fingerprint"`
	When        time.Time `json:"when"`
}

// Certificate is the one that a Redfish BMC shows.
type Certificate struct {
	// Host is the BMC's host and port. It is empty for a BMC that is not reached over TLS.
	Host        string
	Fingerprint string
	Subject     string
	// Pinned is the fingerprint that the store has for this BMC, if any.
	Pinned string
	// Signed says that the system's authorities vouch for it.
	Signed bool
	// Problem is why it could not be read.
	Problem *Problem
}
