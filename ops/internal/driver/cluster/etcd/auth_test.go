package etcd

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/rackhand/rackhand/inventory"
)

func rootLogin(t *testing.T, password string) *inventory.Auth {
	inv, err := inventory.Parse("rack.yaml",
		[]byte("{version: 1, nodes: [], clusters: {c: {driver: etcd, auth: {user: root, password: "+password+"}}}}"))
	require.NoError(t, err)
	return inv.Clusters["c"].Auth
}

func (r *rig) enableAuth(via *server) {
	t := r.t
	l, err := r.connect(r.ctx, r.endpoint(via.Address))
	require.NoError(t, err)
	defer l.close()
	auth := pb.NewAuthClient(l)
	_, err = auth.UserAdd(r.ctx, &pb.AuthUserAddRequest{Name: "root", Password: "swordfish"})
	require.NoError(t, err)
	_, err = auth.UserGrantRole(r.ctx, &pb.AuthUserGrantRoleRequest{User: "root", Role: "root"})
	require.NoError(t, err)
	_, err = auth.AuthEnable(r.ctx, &pb.AuthEnableRequest{})
	require.NoError(t, err)
}

func withAPassword(t *testing.T, r *rig) {
	r.settings = "ETCD_BCRYPT_COST=4\n"
	first, second := r.cluster(1)[0], r.server()
	r.enableAuth(first)

	requirePermanent(t, r.Join(r.ctx, r.known, second.Node), "give the cluster an auth key")
	r.config.Auth = rootLogin(t, "mistyped")
	requirePermanent(t, r.Join(r.ctx, r.known, second.Node), "invalid user ID or password")
	r.config.Auth = rootLogin(t, "swordfish")
	r.join(second)
	r.expect("n1 healthy, n2 healthy")

	r.token.Store(new("expired.1"))
	require.NoError(t, r.Remove(r.ctx, r.known, r.idOf(first), nil))
	r.expect("n2 healthy")
}

func fullDatabase(t *testing.T, r *rig) {
	r.settings = "ETCD_QUOTA_BACKEND_BYTES=500000\n"
	endpoint := r.endpoint(r.cluster(1)[0].Address)
	require.Eventually(t, func() bool {
		err := r.change(r.ctx, endpoint, r.known.ID, func(ctx context.Context, l *connection) error {
			_, err := pb.NewKVClient(l).Put(ctx, &pb.PutRequest{Key: []byte("k"), Value: make([]byte, 1<<20)})
			return err
		})
		return err != nil && strings.Contains(err.Error(), "database space exceeded")
	}, wait, 100*time.Millisecond)
	m := r.expect("n1").Members[0]
	assert.Equal(t, "NOSPACE", m.Alarm)
	assert.Contains(t, m.Reason, "etcdctl alarm disarm")
}

func unitWithoutFile(t *testing.T, r *rig) {
	s := r.server()
	s.write(t, "upstream-unit", "")
	_, err := r.Create(r.ctx, r.known.Token, s.Node)
	require.ErrorContains(t, err, "give it the line EnvironmentFile=")
	assert.Empty(t, s.read(t, "etc/default/etcd"))
}
