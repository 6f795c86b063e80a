package inventory

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	return paths
}

func TestExamplesLoad(t *testing.T) {
	paths := glob(t, "../examples/*.yaml")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		inv, err := Load(path)
		require.NoError(t, err)
		for _, n := range inv.Nodes {
			if n.Workflow == nil {
				continue
			}
			for _, s := range slices.Concat(n.Workflow.Provision, n.Workflow.Configure, n.Workflow.Teardown) {
				// Each user makes their own certificates.
				if s.Upload != nil && !strings.Contains(s.Upload.From, "/pki/") {
					r, err := s.Upload.Open(n)
					require.NoError(t, err)
					require.NoError(t, r.Close())
				}
			}
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page := keyPages(t)
	for _, key := range slices.Concat(
		fileKeys.names(), nodeKeys.names(), bmcKeys.names(), sshKeys.names(), timeoutKeys.names(), memberKeys.names(),
		taskKeys.names(), rolloutKeys.names(),
		workflowKeys.names(), requiresKeys.names(), stepKeys.names(), uploadKeys.names(), checkKeys.names(),
		clusterDrivers["etcd"].names(), clusterDrivers["kubernetes"].names(),
		clusterDrivers["script"].names(), drainKeys.names(), tlsKeys.names(), hopKeys.names(),
	) {
		assert.True(t, regexp.MustCompile("[`.]"+key+"`").Match(page), key)
	}
}

func TestStarterLoads(t *testing.T) {
	for given, want := range map[string]string{
		"rack7": "rack7", "01": "01", "null": "null", "my lab: #1": "my lab: #1", "": "dc1", "/": "dc1", "a\nb": "dc1",
	} {
		assert.Equal(t, want, parse(t, string(Starter(given))).Name)
	}
	suggestions := regexp.MustCompile(`(?m)^( *)# ( *(?:- )?[a-z_]+:(?: .*)?)$`)
	inv := parse(t, suggestions.ReplaceAllString(string(Starter("dc1")), "$1$2"))
	assert.Equal(t, "main", inv.Node("node3").Cluster.Name)
}

// keyPages is the part of the manual that lists the inventory's keys.
func keyPages(t *testing.T) (text []byte) {
	for _, name := range []string{"inventory", "workflows"} {
		page, err := os.ReadFile("../docs/" + name + ".md")
		require.NoError(t, err)
		text = append(text, page...)
	}
	return text
}
