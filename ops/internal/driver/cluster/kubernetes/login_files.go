package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/newfile"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// These are in the node's data_dir. kubeadm makes the etcd client's certificate on every control-plane node,
// so rackhand gets one without the CA's key.
const (
	adminFile    = "admin.conf"
	etcdCAFile   = "pki/etcd/ca.crt"
	etcdCertFile = "pki/etcd/healthcheck-client.crt"
	etcdKeyFile  = "pki/etcd/healthcheck-client.key"

	asideSuffix = ".old-"
)

// loginFiles are the files of this machine that creating the cluster writes.
func (d *driver) loginFiles() []string {
	if etcd := d.config.Create.EtcdTLS; etcd != nil {
		return []string{d.config.Kubeconfig, etcd.CA, etcd.Cert, etcd.Key}
	}
	return []string{d.config.Kubeconfig}
}

// readFile returns a file of the node's data_dir, or "" if there is none. Nothing of it is logged.
func (d *driver) readFile(ctx context.Context, node cluster.Node, name string) (string, error) {
	file := path.Join(d.config.DataDir, name)
	const script = `if [ -e "$KUBE_FILE" ]; then cat <"$KUBE_FILE"; fi`
	text, err := node.Ask(ctx, script, map[string]string{"KUBE_FILE": file})
	switch {
	case err != nil && text != "": // the error may quote its last line
		return "", transientf("reading %s stopped half-way", file)
	case err != nil:
		return "", fmt.Errorf("reading %s: %w", file, err)
	}
	return text, nil
}

// An adminLogin is all that is taken from a node's admin.conf. A kubeconfig can also name programs to run
// and files to read, which no node may choose for this machine.
type adminLogin struct {
	context, cluster, user string
	ca, cert, key          string // base64
}

func readAdminLogin(text string, node cluster.Node) (adminLogin, error) {
	var file kubeconfig
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Contexts) != 1 {
		return adminLogin{}, fmt.Errorf("its %s is not a kubeconfig with one context", adminFile)
	}
	entry, user, err := file.choose("")
	if err != nil || entry.CAData == "" || user.CertData == "" || user.KeyData == "" {
		return adminLogin{}, fmt.Errorf("its %s lacks the CA, or the client's certificate or key", adminFile)
	}
	node.Conceal(user.KeyData)
	c := file.Contexts[0]
	return adminLogin{c.Name, c.Context.Cluster, c.Context.User, entry.CAData, user.CertData, user.KeyData}, nil
}

// kubeconfig returns the login as a file, and as rackhand would read that.
func (a adminLogin) kubeconfig(endpoint, context string) ([]byte, *access, error) {
	context = cmp.Or(context, a.context)
	text, err := yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": context,
		"contexts": []object{{"name": context, "context": object{"cluster": a.cluster, "user": a.user}}},
		"clusters": []object{{
			"name": a.cluster, "cluster": object{"server": "https://" + endpoint, "certificate-authority-data": a.ca},
		}},
		"users": []object{{
			"name": a.user, "user": object{"client-certificate-data": a.cert, "client-key-data": a.key},
		}},
	})
	if err != nil {
		return nil, nil, err
	}
	parsed, err := parseKubeconfig(text, "", context)
	if err != nil {
		return nil, nil, fmt.Errorf("its %s: %w", adminFile, err)
	}
	return text, parsed, nil
}

// fetchLogin writes the kubeconfig last, so that a cluster which answers has all its files.
func (d *driver) fetchLogin(ctx context.Context, node cluster.Node) error {
	text, err := d.readFile(ctx, node, adminFile)
	if err != nil {
		return err
	}
	admin, err := readAdminLogin(text, node)
	if err != nil {
		return err
	}
	content, parsed, err := admin.kubeconfig(d.config.Create.Endpoint, d.config.Context)
	if err != nil {
		return err
	}
	if etcd := d.config.Create.EtcdTLS; etcd != nil {
		for _, file := range [][2]string{{etcdCAFile, etcd.CA}, {etcdCertFile, etcd.Cert}, {etcdKeyFile, etcd.Key}} {
			if err := d.fetchFile(ctx, node, file[0], file[1]); err != nil {
				return err
			}
		}
	}
	if c, err := d.open(); err == nil && bytes.Equal(c.ca, parsed.ca) {
		return nil // it is this cluster's, though kubectl may have edited it
	}
	return writeNew(d.config.Kubeconfig, content)
}

func (d *driver) fetchFile(ctx context.Context, node cluster.Node, from, to string) error {
	text, err := d.readFile(ctx, node, from)
	if err != nil {
		return err
	}
	if !strings.Contains(text, "-----END ") {
		return fmt.Errorf("kubeadm left no PEM file %s/%s, which rackhand needs for cluster %s",
			d.config.DataDir, from, d.config.Etcd)
	}
	return writeNew(to, []byte(text))
}

// writeNew makes a private file appear whole, and never in the place of another.
func writeNew(file string, content []byte) error {
	if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	switch err := newfile.Create(file, content); {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s is not of the new cluster, and is not overwritten; move it away, and retry", file)
	case err != nil:
		return fmt.Errorf("writing %s: %w", file, err)
	}
	return nil
}

func (d *driver) SetLoginAside() error {
	if file, err := readKubeconfig(d.config.Kubeconfig); err == nil && len(file.Clusters) > 1 {
		return nil // it is somebody's way to other clusters too
	}
	for _, file := range d.loginFiles() {
		for n := 1; ; n++ {
			aside := fmt.Sprint(file, asideSuffix, n)
			if _, err := os.Lstat(aside); err == nil {
				continue
			}
			if err := os.Rename(file, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("setting the ended cluster's login aside: %w", err)
			}
			break
		}
	}
	return nil
}

func readKubeconfig(name string) (file kubeconfig, _ error) {
	text, err := os.ReadFile(name)
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	return file, err
}

// hasEnded reports whether a kubelet that trusts these CAs is of a cluster whose kubeconfig was set aside,
// and has not been put back.
func (d *driver) hasEnded(trusted []string) bool {
	isOf := func(kubeconfig string) bool {
		file, err := readKubeconfig(kubeconfig)
		if err != nil || len(file.Clusters) != 1 {
			return false
		}
		ca, _ := base64.StdEncoding.DecodeString(file.Clusters[0].Cluster.CAData)
		return slices.ContainsFunc(keyHashes(ca), func(hash string) bool { return slices.Contains(trusted, hash) })
	}
	if d.config.Create == nil || isOf(d.config.Kubeconfig) {
		return false
	}
	dir, name := filepath.Split(d.config.Kubeconfig)
	entries, _ := os.ReadDir(dir) // what can't be read vouches for nothing
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return strings.HasPrefix(entry.Name(), name+asideSuffix) && isOf(filepath.Join(dir, entry.Name()))
	})
}
