package etcd

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const settingsFile = "etc/default/etcd"

// set edits a variable in the node's environment file, as an operator would, and returns the new text.
func (s *server) set(t *testing.T, name, value string) string {
	text := regexp.MustCompile("(?m)^"+name+"=.*$").ReplaceAllLiteralString(s.read(t, settingsFile), name+"="+value)
	s.write(t, settingsFile, text)
	return text
}

func (r *rig) requireServes(address string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		id, err := r.Serves(r.ctx, address)
		assert.NoError(c, err)
		assert.Equal(c, r.known.ID, id, address)
	}, portTimeout, retryInterval)
}

func restartKeepsSettings(t *testing.T, r *rig) {
	s, extra := r.cluster(1)[0], r.prefix+"200"
	require.NoError(t, r.Stop(r.ctx, s.Node))
	edited := s.set(t, "ETCD_LISTEN_CLIENT_URLS", r.url(r.endpoint(extra))+","+r.url(r.endpoint(s.Address)))
	require.NoError(t, r.Start(r.ctx, r.known, s.Node))
	require.Equal(t, edited, s.read(t, settingsFile))
	r.requireServes(extra)

	// The file still says "new", so on an empty folder the unit would found a second cluster.
	require.NoError(t, r.Stop(r.ctx, s.Node))
	s.set(t, "ETCD_DATA_DIR", s.root+"/empty")
	requirePermanent(t, r.Start(r.ctx, r.known, s.Node), "make them agree")
	assert.NoDirExists(t, filepath.Join(s.root, "empty"))
}

func joinKeepsExtraURLs(t *testing.T, r *rig) {
	r.cluster(1)
	s, extra := r.server(), r.prefix+"200"
	before := fmt.Sprintf("ETCD_LISTEN_CLIENT_URLS='%s,%s'\n", r.url(r.endpoint(extra)), r.url(r.endpoint(s.Address)))
	s.write(t, settingsFile, before)
	r.join(s)
	r.expect("n1 healthy, n2 healthy")
	r.requireServes(extra)
	assert.Equal(t, before, s.read(t, settingsFile+".old-1"))
}
