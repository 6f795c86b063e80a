package inventory

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseCreation(keys, etcd, nodes string) (*Inventory, error) {
	return Parse("/site/dc1.yaml", []byte("nodes: ["+nodes+"]\nclusters:\n"+
		"  apps: {driver: kubernetes, kubeconfig: admin.conf, "+keys+"}\n  main: {driver: etcd, "+etcd+"}\n"))
}

const etcdFiles = "tls: {ca: ca.crt, cert: etcd.crt, key: etcd.key}"

func TestCreateIsRead(t *testing.T) {
	inv, err := parseCreation("etcd: main, create: {endpoint: API.example, config: k.yaml, then: [{run: a}, {run: a}]}",
		etcdFiles, "")
	require.NoError(t, err)
	c := inv.Clusters["apps"].Create
	assert.Equal(t, "api.example:6443", c.Endpoint)
	assert.Equal(t, filepath.FromSlash("/site/k.yaml"), c.Config)
	assert.Same(t, inv.Clusters["main"].TLS, c.EtcdTLS)
	assert.Equal(t, "a", c.Then[1].Title)
	assert.NotEqual(t, c.Then[0].Key, c.Then[1].Key)
}

func TestABadCreateNamesItsCause(t *testing.T) {
	const stacked = "etcd: main, create: {endpoint: a}"
	for _, c := range [][4]string{
		{"create: {config: k.yaml}", "", "", "create has no endpoint"},
		{`create: {endpoint: "a:0"}`, "", "", "has no valid port"},
		{`create: {endpoint: "https://a:6443"}`, "", "", "endpoint"},
		{"create: {endpoint: a, then: [{reboot: true}]}", "", "", "then can't have the step reboot"},
		{"create: {endpoint: a, then: [{wipe: os}]}", "", "", "then can't have the step wipe"},
		{"create: {endpoint: a, then: [{use: base}]}", "", "", "then can't have the step use"},
		{stacked, "", "", "takes only clients with a certificate"},
		{stacked, "tls: {ca: ca.crt, cert: both.pem, key: both.pem}", "", "three files"},
		{stacked, etcdFiles, "{name: n1, address: 192.0.2.1, cluster: main}", "whose members kubeadm adds"},
	} {
		_, err := parseCreation(c[0], c[1], c[2])
		assert.ErrorContains(t, err, c[3], c[0])
	}
}

func TestTwoCreatedClustersShareNoFile(t *testing.T) {
	const create = ", create: {endpoint: a}"
	for _, c := range [][3]string{
		{"a.conf" + create, "./a.conf" + create,
			`dc1.yaml:5: cluster "two" would write "a.conf", and so would cluster "one" on line 4`},
		{"a.conf, etcd: main" + create, "b.conf, etcd: main" + create, `would write "ca.crt"`},
		{"a.conf, etcd: main" + create, "etcd.key" + create, `would write "etcd.key"`},
		{"a.conf" + create, "b/a.conf" + create, ""},
		{"a.conf, context: one", "a.conf, context: two", ""},
	} {
		_, err := Parse("/site/dc1.yaml", []byte("nodes: []\nclusters:\n  main: {driver: etcd, "+etcdFiles+"}\n"+
			"  one: {driver: kubernetes, kubeconfig: "+c[0]+"}\n  two: {driver: kubernetes, kubeconfig: "+c[1]+"}\n"))
		if c[2] == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c[2])
		}
	}
}
