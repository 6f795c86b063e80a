package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// CertificateReader is a Controller that can show the BMC's certificate. It sends no request, and so no password.
type CertificateReader interface {
	Certificate(ctx context.Context) (fleet.Certificate, error)
}
