package etcd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichURLsANewMemberKeeps(t *testing.T) {
	const (
		listen    = "ETCD_LISTEN_CLIENT_URLS"
		advertise = "ETCD_ADVERTISE_CLIENT_URLS"
		peers     = "ETCD_LISTEN_PEER_URLS"
		identity  = "ETCD_INITIAL_ADVERTISE_PEER_URLS"
		own       = "https://192.0.2.1:2379"
		ownPeer   = "https://192.0.2.1:2380"
		loopback  = "http://127.0.0.1:2379"
	)
	s := newRig(t, embedded(t)).server()
	for name, c := range map[string]struct{ file, variable, want string }{
		"no setting":        {"", listen, own},
		"a comment":         {"# " + listen + "=" + loopback, listen, own},
		"loopback":          {listen + `="` + loopback + "," + own + `"`, listen, own + "," + loopback},
		"spaces and CRLF":   {"  " + listen + " = " + loopback + " \r\n", listen, own + "," + loopback},
		"the last line":     {listen + "=http://[::1]:2379\n" + listen + "=" + loopback, listen, own + "," + loopback},
		"another port":      {listen + "=http://192.0.2.1:4001", listen, own + ",http://192.0.2.1:4001"},
		"a socket":          {listen + "=unix://etcd.sock:0", listen, own + ",unix://etcd.sock:0"},
		"ours without TLS":  {listen + "=http://192.0.2.1:2379", listen, own},
		"every address":     {listen + "=http://0.0.0.0:2379", listen, "https://0.0.0.0:2379"},
		"every IPv6 one":    {peers + "=https://[::]:2380", peers, "https://[::]:2380"},
		"a name in public":  {advertise + "=https://etcd.example:2379", advertise, own + ",https://etcd.example:2379"},
		"a package default": {advertise + "=http://localhost:2379", advertise, own},
		"the peer identity": {identity + "=https://192.0.2.7:2380", identity, ownPeer},
		"a former address": {
			identity + "=https://192.0.2.7:2380\n" + listen + "=https://192.0.2.7:2379," + loopback, listen, own + "," + loopback,
		},
		"a second address": {
			identity + "=https://192.0.2.7:2380," + ownPeer + "\n" + listen + "=https://192.0.2.7:2379",
			listen, own + ",https://192.0.2.7:2379",
		},
		"a cluster on loopback": {identity + "=http://127.0.0.1:2380\n" + listen + "=" + loopback, listen, own + "," + loopback},
	} {
		s.write(t, settingsFile, c.file)
		settings, err := readUnitSettings(t.Context(), s.Node)
		require.NoError(t, err, name)
		env := map[string]string{listen: own, advertise: own, peers: ownPeer, identity: ownPeer}
		settings.keepURLs(env)
		assert.Equal(t, c.want, env[c.variable], name)
	}

	for _, value := range []string{loopback + ",\\\n" + own, `"` + loopback + ",\n" + own + `"`} {
		s.write(t, settingsFile, listen+"="+value)
		_, err := readUnitSettings(t.Context(), s.Node)
		requirePermanent(t, err, "on one line")
	}
}

func TestSettingsThatCannotBeReadAreNotTakenForEmpty(t *testing.T) {
	_, err := parseUnitSettings("denied /etc/default/etcd\n")
	requirePermanent(t, err, "set ssh.sudo")
	_, err = parseUnitSettings("")
	requirePermanent(t, err, "the node answered")
}
