package fleet

import (
	"fmt"
	"time"
)

// expiryWarning is how long before it expires a certificate becomes an alert.
const expiryWarning = 30 * 24 * time.Hour

// CertificateKind is what a certificate is for.
type CertificateKind string

// The kinds.
const (
	ServerCertificate CertificateKind = "server" // what a member shows to clients
	PeerCertificate   CertificateKind = "peer"   // what an etcd member shows to the others
	ClientCertificate CertificateKind = "client" // rackhand's own
	CACertificate     CertificateKind = "ca"     // the authority that vouches for the members
)

// Expiry is when one certificate of a cluster expires.
type Expiry struct {
	Kind CertificateKind `json:"kind"`
	// Where is the host:port that shows the certificate or, for rackhand's own and the CA's, the file that holds it.
	Where string `json:"where"`
	// Member is the cluster's name for the member at Where, if it is one.
	Member   string    `json:"member,omitempty"`
	NotAfter time.Time `json:"not_after"`
}

// Due reports whether the certificate has expired, or soon will.
func (e Expiry) Due(now time.Time) bool { return e.NotAfter.Sub(now) <= expiryWarning }

// alert gives the date, not the days left, so that the same alert keeps the same words.
func (e Expiry) alert(now time.Time) string {
	var subject string
	switch {
	case e.Kind == ClientCertificate:
		subject = "rackhand's own certificate in " + e.Where
	case e.Kind == CACertificate:
		subject = "the CA's certificate in " + e.Where
	case e.Member != "":
		subject = fmt.Sprintf("the %s certificate of %s (%s)", e.Kind, e.Member, e.Where)
	default:
		subject = fmt.Sprintf("the %s certificate at %s", e.Kind, e.Where)
	}
	verb := "expires"
	if now.After(e.NotAfter) {
		verb = "expired"
	}
	return Clean(fmt.Sprintf("%s %s on %s", subject, verb, e.NotAfter.UTC().Format("2006-01-02 15:04 UTC")))
}

func expiryAlerts(certificates []Expiry, now time.Time) (alerts []string) {
	for _, e := range certificates {
		if e.Due(now) {
			alerts = append(alerts, e.alert(now))
		}
	}
	return alerts
}
