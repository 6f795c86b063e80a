package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A connection is a gRPC client over exactly one socket, which is dialled here. That way dial errors keep their types,
// there is no back-off, and two calls on one connection are sure to reach the same process.
type connection struct {
	*grpc.ClientConn
	socket *alertConn
}

func (l *connection) close() {
	l.Close()
	l.socket.Close()
}

// An alertConn remembers the peer's TLS alert, which gRPC would flatten to text. Under TLS 1.3 a refused
// client certificate shows only after the handshake.
type alertConn struct {
	net.Conn
	alert atomic.Pointer[net.OpError]
}

func (w *alertConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if alert := tlsAlert(err); alert != nil {
		w.alert.Store(alert)
	}
	return n, err
}

func (w *alertConn) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	if _, secure := w.Conn.(*tls.Conn); secure && err != nil && w.SetReadDeadline(time.Now().Add(hedgeDelay)) == nil {
		_, _ = w.Read(make([]byte, 1)) // the peer hung up, and may have said why
	}
	return n, err
}

func (d *driver) connect(ctx context.Context, endpoint string) (*connection, error) {
	config, err := clientTLS(d.config.TLS, endpoint)
	if err != nil {
		return nil, err
	}
	conn, err := d.dialer.DialContext(ctx, "tcp", endpoint)
	if err != nil {
		return nil, dialFault(ctx, endpoint, err)
	}
	if config != nil {
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, handshakeFault(ctx, endpoint, err)
		}
		conn = secure
	}
	l := &connection{socket: &alertConn{Conn: conn}}
	var used atomic.Bool
	l.ClientConn, err = grpc.NewClient("passthrough:///etcd", grpc.WithAuthority(endpoint), grpc.WithNoProxy(),
		grpc.WithUnaryInterceptor(d.withLogin),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // the socket is encrypted already
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, net.ErrClosed
			}
			return l.socket, nil
		}))
	if err != nil {
		conn.Close()
		return nil, fault.Errorf(fault.Permanent, "etcd at %s: %w", endpoint, err)
	}
	return l, nil
}

// read makes a call that changes nothing, on the kept connection or, if that has broken, on a new one.
func (d *driver) read(ctx context.Context, endpoint string, call func(context.Context, *connection) error) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	d.mu.Lock()
	l := d.connections[endpoint]
	d.mu.Unlock()
	if l != nil {
		err := call(ctx, l)
		if !connectionBroken(err) || errors.Is(ctx.Err(), context.Canceled) {
			return l.fault(ctx, endpoint, err)
		}
		d.drop(endpoint, l)
		if ctx.Err() != nil {
			return noAnswer(ctx, endpoint)
		}
	}
	l, err := d.connect(ctx, endpoint)
	if err != nil {
		return err
	}
	err = call(ctx, l)
	if connectionBroken(err) || !d.keep(endpoint, l) {
		l.close()
	}
	return l.fault(ctx, endpoint, err)
}

func connectionBroken(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}

func (d *driver) keep(endpoint string, l *connection) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.connections == nil || d.connections[endpoint] != nil {
		return false
	}
	d.connections[endpoint] = l
	return true
}

func (d *driver) drop(endpoint string, l *connection) {
	d.mu.Lock()
	if d.connections[endpoint] == l {
		delete(d.connections, endpoint)
	}
	d.mu.Unlock()
	l.close()
}

func (d *driver) status(ctx context.Context, endpoint string) (resp *pb.StatusResponse, err error) {
	err = d.read(ctx, endpoint, func(ctx context.Context, l *connection) (err error) {
		resp, err = pb.NewMaintenanceClient(l).Status(ctx, &pb.StatusRequest{})
		return err
	})
	return resp, err
}

// list reads one member's own copy of the list, which needs no quorum.
func (d *driver) list(ctx context.Context, endpoint, clusterID string) ([]*pb.Member, error) {
	var resp *pb.MemberListResponse
	err := d.read(ctx, endpoint, func(ctx context.Context, l *connection) (err error) {
		resp, err = pb.NewClusterClient(l).MemberList(ctx, &pb.MemberListRequest{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return resp.Members, checkID(endpoint, resp.GetHeader(), clusterID)
}

// change makes a call on a new connection, after checking that this connection leads to the pinned cluster.
func (d *driver) change(
	ctx context.Context, endpoint, clusterID string, call func(context.Context, *connection) error,
) error {
	brief, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	l, err := d.connect(brief, endpoint)
	if err != nil {
		return err
	}
	defer l.close()
	resp, err := pb.NewMaintenanceClient(l).Status(brief, &pb.StatusRequest{})
	if err != nil {
		return l.fault(brief, endpoint, err)
	}
	if err := checkID(endpoint, resp.GetHeader(), clusterID); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	return l.fault(ctx, endpoint, call(ctx, l))
}

// listens reports whether a port is open. A member without quorum may accept and then say nothing,
// so this, and not an answer, is the test for "running".
func (d *driver) listens(ctx context.Context, endpoint string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	conn, err := d.dialer.DialContext(ctx, "tcp", endpoint)
	if refused(err) {
		return false, nil
	}
	if err != nil {
		return false, dialFault(ctx, endpoint, err)
	}
	conn.Close()
	return true, nil
}
