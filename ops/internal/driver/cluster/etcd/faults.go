package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var errForeign = errors.New("another cluster")

func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func checkID(endpoint string, header *pb.ResponseHeader, want string) error {
	if got := formatID(header.GetClusterId()); want != "" && got != want {
		return fault.Errorf(fault.Permanent, "etcd at %s belongs to %w (%s, not %s)", endpoint, errForeign, got, want)
	}
	return nil
}

func noAnswer(ctx context.Context, endpoint string) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fault.Errorf(fault.Transient, "asking etcd at %s: %w", endpoint, dial.Stopped(ctx))
	}
	return fault.Errorf(fault.Transient, "no answer from etcd at %s", endpoint)
}

func dialFault(ctx context.Context, endpoint string, err error) error {
	if refused(err) {
		return fault.Errorf(fault.Transient, "etcd is not running at %s: %w", endpoint, syscall.ECONNREFUSED)
	}
	if ctx.Err() != nil {
		return noAnswer(ctx, endpoint)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Timeout() {
			return noAnswer(ctx, endpoint)
		}
		return fault.Errorf(fault.Transient, "cannot reach etcd at %s: %w", endpoint, op.Err)
	}
	return fmt.Errorf("cannot reach etcd at %s: %w", endpoint, err) // a jump host's fault keeps its kind
}

// A serverError is etcd's own answer to a request.
type serverError struct{ *status.Status }

func (r serverError) Error() string { return strings.TrimPrefix(r.Message(), "etcdserver: ") }

// Is compares by message: the codes are shared, and differ between releases.
func (r serverError) Is(target error) bool { return r.Message() == rpctypes.ErrorDesc(target) }

// fault gives the error of a call its kind and a short text.
func (l *connection) fault(ctx context.Context, endpoint string, err error) error {
	if err == nil {
		return nil
	}
	if alert := l.socket.alert.Load(); alert != nil {
		return alertFault(endpoint, alert)
	}
	answer := serverError{status.Convert(err)}
	if ctx.Err() != nil || answer.Code() == codes.DeadlineExceeded {
		return noAnswer(ctx, endpoint)
	}
	if connectionBroken(err) && !strings.HasPrefix(answer.Message(), "etcdserver: ") {
		if _, secure := l.socket.Conn.(*tls.Conn); secure {
			return fault.Errorf(fault.Transient, "etcd at %s hung up", endpoint)
		}
		return fault.Errorf(fault.Transient, "etcd at %s hung up; if that continues, it may want TLS", endpoint)
	}
	kind := fault.Transient
	switch answer.Code() {
	case codes.PermissionDenied, codes.Unauthenticated, codes.InvalidArgument, codes.Unimplemented, codes.DataLoss:
		kind = fault.Permanent
	}
	return fault.Errorf(kind, "etcd at %s says: %w", endpoint, answer)
}
