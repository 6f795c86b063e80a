package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func configWith(cluster, user string) string {
	return "contexts: [{name: c, context: {cluster: k, user: u}}]\nclusters: [{name: k, cluster: {" +
		cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n"
}

const someServer = `server: "https://192.0.2.1:6443"`

func TestKubeconfigsAsToolsWriteThem(t *testing.T) {
	for name, text := range map[string]string{
		"no current context": configWith(someServer, "token: t"),
		"no scheme":          configWith(`server: "192.0.2.1:6443/"`, "token: t"),
		"from Windows":       "\ufeffcurrent-context: c\r\n" + configWith(someServer, "token: t"),
		"JSON, with two contexts": `{"current-context": "b", "preferences": {},
"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}, {"name": "b", "context": {"cluster": "b", "user": "b", "namespace": "x"}}],
"clusters": [{"name": "a", "cluster": {"server": "https://192.0.2.2"}}, {"name": "b", "cluster": {"server": "https://192.0.2.1:6443", "extensions": []}}],
"users": [{"name": "b", "user": {"token": "t", "exec": null}}, {"name": "a", "user": {"auth-provider": {"name": "gcp"}}}]}`,
	} {
		a, err := parseKubeconfig([]byte(text), ".", "")
		require.NoError(t, err, name)
		assert.Equal(t, "https://192.0.2.1:6443", a.Server, name)
		assert.Equal(t, "t", a.login.token, name)
	}
}

func TestABadKubeconfigNamesItsFaultAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"":                  `its current-context "" is not one of`,
		"\nusers: hunter22": "not a kubeconfig (line 2)",
		"users: *hunter22":  "not a kubeconfig",
		"current-context: d\n" + configWith(someServer, ""): `"d" is not one of its contexts ["c"]`,
		"contexts: [{name: c, context: {cluster: k}}]":      `no cluster "k"`,
		configWith("", ""):                                                    "not of the form",
		configWith(`server: "http://192.0.2.1"`, ""):                          "not of the form",
		configWith(`server: "https://me:hunter22@192.0.2.1"`, ""):             "not of the form",
		configWith(someServer+", proxy-url: x", ""):                           "proxy-url doesn't start with",
		configWith(someServer+", certificate-authority: absent", ""):          "certificate-authority: open /nowhere/absent",
		configWith(someServer+", certificate-authority-data: eA==", ""):       "no PEM certificate",
		configWith(someServer, "client-key-data: hunter22!"):                  "client-key-data: illegal base64",
		configWith(someServer, "client-key-data: hunter22"):                   "client certificate and key",
		configWith(someServer, "token: hunter22, as: viewer"):                 "doesn't use username, as or auth-provider",
		configWith(someServer, "auth-provider: {name: oidc}"):                 "exec plugin",
		configWith(someServer, "exec: {command: x, interactiveMode: Always}"): "needs a terminal",
	} {
		_, err := parseKubeconfig([]byte(text), "/nowhere", "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}

func TestTheInventoryChoosesTheContext(t *testing.T) {
	text := []byte("current-context: elsewhere\n" + configWith(someServer, "token: t"))
	a, err := parseKubeconfig(text, ".", "c")
	require.NoError(t, err)
	assert.Equal(t, "t", a.login.token)
	_, err = parseKubeconfig([]byte(configWith(someServer, "token: t")), ".", "typo")
	assert.ErrorContains(t, err, `context "typo" is not one of`)
}
