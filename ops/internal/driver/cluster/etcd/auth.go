package etcd

import (
	"context"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// withLogin logs in only when a call is refused for want of that. A login takes a quorum, and the calls that
// need none must go on working without one. All members take the same token.
func (d *driver) withLogin(
	ctx context.Context, method string, req, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	call := func(token *string) error {
		if token == nil {
			return invoke(ctx, method, req, reply, conn, opts...)
		}
		return invoke(metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token),
			method, req, reply, conn, opts...)
	}
	token := d.token.Load()
	err := call(token)
	if !wantsLogin(err, token != nil) {
		return err
	}
	auth := d.config.Auth
	if auth == nil {
		return status.Errorf(codes.Unauthenticated,
			"%s; give the cluster an auth key, with a user that has the role root",
			serverError{status.Convert(err)})
	}
	d.token.CompareAndSwap(token, nil) // a learner can't give a new one, so leave that to the next call of a voter
	password, err := auth.Password.Resolve(ctx)
	if err != nil {
		return status.Errorf(codes.Unauthenticated, "a login is needed, and auth.password can't be read: %v", err)
	}
	var login pb.AuthenticateResponse
	err = invoke(ctx, "/etcdserverpb.Auth/Authenticate",
		&pb.AuthenticateRequest{Name: auth.User, Password: password}, &login, conn)
	if err != nil {
		return err
	}
	d.token.Store(&login.Token)
	return call(&login.Token)
}

// wantsLogin goes by the message, since the prefix and the code differ between calls and releases.
func wantsLogin(err error, hadToken bool) bool {
	_, text, _ := strings.Cut(status.Convert(err).Message(), ": ")
	switch text {
	case "user name is empty", "invalid auth token", "revision of auth store is old", "revision in header is old":
		return true
	}
	return text == "permission denied" && !hadToken // the client certificate's name was taken for the user
}
