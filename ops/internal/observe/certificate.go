package observe

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

func (o *Observer) certificate(ctx context.Context, n *inventory.Node) fleet.Certificate {
	reader, ok := o.drivers.BMC(n).(bmc.CertificateReader)
	if !ok {
		return fleet.Certificate{}
	}
	release, err := o.takeSSHSlot(ctx) // it holds a socket, as an SSH probe does
	if err != nil {
		return fleet.Certificate{Problem: o.problem(err)}
	}
	defer release()
	certificate, err := reader.Certificate(ctx)
	certificate.Subject, certificate.Problem = o.text.Sanitize(certificate.Subject), o.problem(err)
	return certificate
}
