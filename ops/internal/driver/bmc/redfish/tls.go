package redfish

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// certPolicy says how a BMC's certificate is checked. The zero value goes by the pin in the store or,
// with none, asks the system's authorities.
type certPolicy struct {
	ca, fingerprint string
	insecure        bool
}

var (
	errOtherPin       = errors.New("it is not the one in bmc.fingerprint")
	errOtherStoredPin = errors.New("it is not the one in the store")
)

func (t certPolicy) config(pin storedPin) (*tls.Config, error) {
	// Older BMCs know only RSA key exchange, which Go no longer offers by itself.
	config := &tls.Config{
		CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384},
	}
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	switch {
	case t.fingerprint != "":
		config.InsecureSkipVerify = true // the pin stands in for the chain, the name and the dates
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates[0]) != t.fingerprint {
				return &tls.CertificateVerificationError{
					UnverifiedCertificates: state.PeerCertificates, Err: errOtherPin,
				}
			}
			return nil
		}
	case t.ca != "":
		pem, err := os.ReadFile(t.ca)
		if err != nil {
			return nil, fault.Errorf(fault.Permanent, "bmc.ca can't be read: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Errorf(fault.Permanent,
				"bmc.ca: %s holds no PEM certificate. A DER file converts with: openssl x509 -inform der", t.ca)
		}
	case t.insecure:
		config.InsecureSkipVerify = true
	case pin.pins != nil:
		config.InsecureSkipVerify = true // verify asks the system's authorities itself
		config.VerifyConnection = func(state tls.ConnectionState) error { return pin.verify(state.PeerCertificates) }
	}
	return config, nil
}

func fingerprint(c *x509.Certificate) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(c.Raw)) }

func (s *service) untrusted(refusal *tls.CertificateVerificationError) error {
	shown := fingerprint(refusal.UnverifiedCertificates[0])
	command := "rackhand trust --bmc " + cmp.Or(s.pin.node, "NODE")
	switch {
	case errors.Is(refusal, errOtherPin):
		return fault.Errorf(fault.Permanent,
			"BMC %s shows another certificate than the one pinned. If it was replaced, set bmc.fingerprint: %s",
			s.name, shown)
	case errors.Is(refusal, errOtherStoredPin):
		return fault.Errorf(fault.Permanent,
			"BMC %s shows another certificate than the one pinned, %s. If it was replaced: %s", s.name, shown, command)
	}
	why := fleet.Clean(refusal.Err.Error())
	if errors.As(refusal, new(x509.UnknownAuthorityError)) {
		why = "unknown authority"
	}
	pinIt := "run " + command + ", or "
	if s.trust.ca != "" { // a pin in the store would not count
		pinIt = ""
	}
	return fault.Errorf(fault.Permanent,
		"BMC %s has an untrusted certificate (%s). If it is the BMC's own, %sset bmc.fingerprint: %s; "+
			"or name its authority in bmc.ca; or check nothing, with bmc.insecure: true", s.name, why, pinIt, shown)
}
