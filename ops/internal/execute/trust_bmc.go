package execute

import (
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// trustBMC pins the certificate that the plan showed, whose fingerprint is its subject.
type trustBMC struct {
	*step
	noCheck
	noRun
}

func (a trustBMC) intend(r *fleet.Record) {
	r.BMCPin = fleet.CertificatePin{
		Host: a.seen.Seen.Certificate.Host, Fingerprint: a.Binding.Subject, When: time.Now(),
	}
	if r.Phase == fleet.PhaseNew {
		r.BMC = a.seen.Want.BMC // the pin must follow a machine that is renamed before it is ever built
	}
}
