package kubernetes

import (
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

//go:embed scripts/upload_certs.sh
var uploadCertsScript string

// certsPath is the Secret in which kubeadm passes the control plane's keys on, encrypted.
const certsPath = secretsPath + "/kubeadm-certs"

type kubeadmSettings struct {
	Data struct{ ClusterConfiguration string }
}

// sharesKeys reports whether the node gets the control plane's keys through the cluster, and not from its workflow.
func (d *driver) sharesKeys(node cluster.Node) bool { return d.config.Create != nil && !node.Worker }

// uploadCerts has a control-plane node put the shared keys in the cluster, and returns the key that opens them.
// kubeadm deletes them after two hours, so each join has its own upload.
func (d *driver) uploadCerts(ctx context.Context, known cluster.Known, node cluster.Node, minor int) (string, error) {
	// The cluster's own settings say where its keys are, and whether those of an external etcd go too.
	var settings kubeadmSettings
	err := d.retry(ctx, known, node.Progress, func(s server) (err error) {
		settings, err = get[kubeadmSettings](ctx, s, "/api/v1/namespaces/kube-system/configmaps/kubeadm-config")
		return err
	})
	if err != nil {
		return "", fmt.Errorf("reading the cluster's kubeadm-config: %w", err)
	}
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	key := hex.EncodeToString(secret)
	node.Conceal(key)

	failure := transientf("no control-plane node is ready")
	for i, voter := range node.Voters {
		env := d.env(voter)
		env["KUBE_INIT_CONFIG"], err = uploadConfig(settings.Data.ClusterConfiguration, voter, key, minor)
		if err != nil {
			return "", err
		}
		node.Progress("having " + voter.Name + " upload the control plane's keys")
		if err = voter.Run(ctx, uploadCertsScript, env); err == nil {
			return key, nil
		}
		if i == 0 {
			failure = fmt.Errorf("on %s: %w", voter.Name, err)
		}
	}
	return "", fmt.Errorf("uploading the control plane's keys: %w", failure)
}

func uploadConfig(settings string, voter cluster.Node, key string, minor int) (string, error) {
	file, err := parseKubeadmFile([]byte(settings))
	if err != nil || file.find(clusterKind) == nil {
		return "", errors.New("the cluster's ConfigMap kubeadm-config has no ClusterConfiguration")
	}
	first := file.document(initKind, minor)
	register(first, voter)
	advertise(first, voter)
	first["certificateKey"] = key
	return file.text()
}

func (s server) deleteCerts(ctx context.Context) error {
	if _, err := s.send(ctx, http.MethodDelete, certsPath, nil); !notFound(err) {
		return err
	}
	return nil
}
