package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJumpInEachForm(t *testing.T) {
	for text, want := range map[string][]Hop{
		"bastion":                    {{Address: "bastion"}},
		"ops@Gate:2222":              {{Address: "Gate", User: "ops", Port: 2222}},
		"a@corp@[2001:db8::1]:22":    {{Address: "2001:db8::1", User: "a@corp", Port: 22}},
		"[a, {address: b, port: 2}]": {{Address: "a"}, {Address: "b", Port: 2}},
		"{address: u@b, user: ops, key: id, host_keys: accept-new, relay: ~/bin/rackhand}": {
			{Address: "b", User: "ops", Key: "/site/id", AcceptNew: true, Relay: "bin/rackhand"},
		},
	} {
		assert.Equal(t, want, parse(t, "nodes: []\njump: "+text).Jump, text)
	}
	for text, want := range map[string]string{
		"{user: ops}":                 "a jump host has no address",
		"a:0":                         "has no valid port",
		"-oProxyCommand=x":            `starts with "-"`,
		"[{address: a, relay: r}, b]": "relay is on a hop that is not the last",
		"[a,b,c,d,e,f,g,h,i]":         "more than 8 hops",
	} {
		_, err := Parse("/site/dc1.yaml", []byte("nodes: []\njump: "+text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestStoreInADatabase(t *testing.T) {
	t.Setenv("STORE_URL", "postgres://db/team")
	for text, want := range map[string]string{
		"postgres://u:hunter2@db/x": "postgres://u:hunter2@db/x", "{env: STORE_URL}": "postgres://db/team",
	} {
		inv := parse(t, "nodes: []\nstore: "+text)
		got, err := inv.Database.Resolve(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Empty(t, inv.Store)
		assert.NotContains(t, inv.Redact(got), "hunter2")
	}
}
