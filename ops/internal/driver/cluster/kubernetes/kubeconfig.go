package kubernetes

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

type kubeconfig struct {
	Current  string `yaml:"current-context"`
	Contexts []struct {
		Name    string
		Context struct{ Cluster, User string }
	}
	Clusters []struct {
		Name    string
		Cluster clusterEntry
	}
	Users []struct {
		Name string
		User userEntry
	}
}

type clusterEntry struct {
	Server     string
	CAFile     string `yaml:"certificate-authority"`
	CAData     string `yaml:"certificate-authority-data"`
	ServerName string `yaml:"tls-server-name"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify"`
	Proxy      string `yaml:"proxy-url"`
}

type userEntry struct {
	CertFile  string `yaml:"client-certificate"`
	CertData  string `yaml:"client-certificate-data"`
	KeyFile   string `yaml:"client-key"`
	KeyData   string `yaml:"client-key-data"`
	Token     string
	TokenFile string `yaml:"tokenFile"`
	Exec      *pluginEntry

	Username, As string
	Provider     *struct{ Name string } `yaml:"auth-provider"`
}

// access is one context of a kubeconfig, with its files read.
type access struct {
	clusterEntry
	url   *url.URL
	proxy *url.URL       // nil: the environment's
	ca    []byte         // PEM; nil: the system's roots
	roots *x509.CertPool // the same
	login login

	dir       string
	tokenFile string // read at each request, as such tokens are rotated
	plugin    *pluginEntry
}

// A login is what proves who asks.
type login struct {
	token string
	cert  *tls.Certificate
}

// parseKubeconfig reads the named context, or else the current one.
func parseKubeconfig(text []byte, dir, context string) (*access, error) {
	var file kubeconfig
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("it is not a kubeconfig (%s)", lineOf(err))
	}
	entry, user, err := file.choose(context)
	if err != nil {
		return nil, err
	}
	a := &access{clusterEntry: entry, dir: dir, plugin: user.Exec, login: login{token: user.Token}}
	if !strings.Contains(a.Server, "://") {
		a.Server = "https://" + a.Server
	}
	a.Server = strings.TrimSuffix(a.Server, "/")
	a.url, err = url.Parse(a.Server)
	switch {
	case err != nil || a.url.Hostname() == "" || a.url.Scheme != "https" || a.url.User != nil:
		return nil, errors.New("its server is not of the form https://HOST:PORT")
	case user.Username != "" || user.As != "" || user.Provider != nil:
		return nil, errors.New(
			"rackhand doesn't use username, as or auth-provider; give the user a certificate, a token or an exec plugin")
	case user.Exec != nil && user.Exec.Interactive == "Always":
		return nil, errors.New("its exec plugin needs a terminal, which rackhand doesn't give it")
	}
	if a.Proxy != "" {
		a.proxy, err = url.Parse(a.Proxy)
		if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, a.proxy.Scheme) {
			return nil, errors.New("its proxy-url doesn't start with http://, https:// or socks5://")
		}
	}
	if a.ca, err = a.material("certificate-authority", a.CAData, a.CAFile); err != nil {
		return nil, err
	}
	if a.ca != nil {
		a.roots = x509.NewCertPool()
		if !a.roots.AppendCertsFromPEM(a.ca) {
			return nil, errors.New("its certificate-authority holds no PEM certificate")
		}
	}
	if user.TokenFile != "" {
		a.tokenFile = a.path(user.TokenFile)
	}
	cert, certErr := a.material("client-certificate", user.CertData, user.CertFile)
	key, keyErr := a.material("client-key", user.KeyData, user.KeyFile)
	if certErr != nil {
		return nil, certErr
	} else if keyErr != nil {
		return nil, keyErr
	}
	a.login.cert, err = keyPair(cert, key)
	return a, err
}

// lineOf is where the YAML parser stopped. Its own words may quote a key or a token.
func lineOf(err error) string {
	line, _, _ := strings.Cut(err.Error()[max(strings.Index(err.Error(), "line "), 0):], ":")
	return line
}

func (k *kubeconfig) choose(context string) (entry clusterEntry, user userEntry, _ error) {
	var names []string
	for _, c := range k.Contexts {
		names = append(names, c.Name)
	}
	i := slices.Index(names, cmp.Or(context, k.Current))
	switch {
	case i >= 0:
	case context != "":
		return entry, user, fmt.Errorf("the cluster's context %q is not one of its contexts %q", context, names)
	case k.Current == "" && len(names) == 1:
		i = 0
	default:
		return entry, user, fmt.Errorf("its current-context %q is not one of its contexts %q", k.Current, names)
	}
	want := k.Contexts[i].Context
	hasCluster, hasUser := false, false
	for _, c := range k.Clusters {
		if c.Name == want.Cluster {
			entry, hasCluster = c.Cluster, true
		}
	}
	for _, u := range k.Users {
		if u.Name == want.User {
			user, hasUser = u.User, true
		}
	}
	if !hasCluster {
		return entry, user, fmt.Errorf("it has no cluster %q", want.Cluster)
	} else if !hasUser {
		return entry, user, fmt.Errorf("it has no user %q", want.User)
	}
	return entry, user, nil
}

func (a *access) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

// material reads what a kubeconfig gives either inline or as a file. It is nil if there is neither.
func (a *access) material(key, data, file string) (content []byte, err error) {
	if data != "" {
		key += "-data"
		content, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(data), ""))
	} else if file != "" {
		content, err = os.ReadFile(a.path(file))
	}
	if err != nil {
		return nil, fmt.Errorf("its %s: %w", key, err)
	}
	return content, nil
}

func keyPair(cert, key []byte) (*tls.Certificate, error) {
	if len(cert)+len(key) == 0 {
		return nil, nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("its client certificate and key: %w", err)
	}
	return &pair, nil
}
