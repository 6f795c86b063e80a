package kubernetes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

const (
	secretsPath = "/api/v1/namespaces/kube-system/secrets"
	tokenLabel  = "rackhand/for"
	// tokenLife makes a token expire if a crash kept us from deleting it.
	tokenLife = 15 * time.Minute
)

// joinInfo is what a node needs to join.
type joinInfo struct {
	server string   // the API's URL, as nodes reach it
	hashes []string // of the CA's public keys
	token  string
	minor  int // of the cluster's version
	// certificateKey opens the control plane's keys, where those were uploaded.
	certificateKey string
}

// readJoinInfo reads the cluster-info ConfigMap. If the cluster has none, the kubeconfig's values are used.
func (s server) readJoinInfo(ctx context.Context) (joinInfo, error) {
	join := joinInfo{server: s.Server, hashes: keyHashes(s.ca)}
	info, err := get[struct{ Data struct{ Kubeconfig string } }](ctx, s,
		"/api/v1/namespaces/kube-public/configmaps/cluster-info")
	if err != nil && !notFound(err) {
		return join, err
	}
	var published kubeconfig
	if yaml.Unmarshal([]byte(info.Data.Kubeconfig), &published) == nil && len(published.Clusters) > 0 {
		entry := published.Clusters[0].Cluster
		if ca, err := base64.StdEncoding.DecodeString(entry.CAData); err == nil && len(ca) > 0 && entry.Server != "" {
			join.server, join.hashes = entry.Server, keyHashes(ca)
		}
	}
	version, err := get[struct{ Minor string }](ctx, s, "/version")
	join.minor, _ = strconv.Atoi(strings.TrimSuffix(version.Minor, "+"))
	return join, err
}

func keyHashes(bundle []byte) (hashes []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			hashes = append(hashes, fmt.Sprintf("sha256:%x", sha256.Sum256(cert.RawSubjectPublicKeyInfo)))
		}
	}
	return hashes
}

// tokenOwner fits any node's name into a label.
func tokenOwner(node cluster.Node) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(nodeName(node))))
}

func (s server) issueToken(ctx context.Context, node cluster.Node) (string, error) {
	id, secret := strings.ToLower(rand.Text()[:6]), strings.ToLower(rand.Text()[:16])
	node.Conceal(secret)
	_, err := s.send(ctx, http.MethodPost, secretsPath, object{
		"metadata": object{"name": "bootstrap-token-" + id, "labels": object{tokenLabel: tokenOwner(node)}},
		"type":     "bootstrap.kubernetes.io/token",
		"stringData": object{
			"description": "made by rackhand to join " + node.Name, "token-id": id, "token-secret": secret,
			"expiration":                     time.Now().Add(tokenLife).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	})
	return id + "." + secret, err
}

// revokeTokens deletes every token that was made for the node, by an earlier run too.
func (s server) revokeTokens(ctx context.Context, node cluster.Node) error {
	_, err := s.send(ctx, http.MethodDelete, secretsPath+"?labelSelector="+tokenLabel+"%3D"+tokenOwner(node), nil)
	return err
}

// kubeadmConfig is a JoinConfiguration, laid over the file's if that has one.
// kubeadm takes a token only from a file or from its argument list.
func (join joinInfo) kubeadmConfig(file kubeadmFile, node cluster.Node) (string, error) {
	endpoint, _, _ := strings.Cut(strings.TrimPrefix(join.server, "https://"), "/")
	if !strings.Contains(endpoint[strings.LastIndex(endpoint, "]")+1:], ":") {
		endpoint += ":443"
	}
	config := file.document(joinKind, join.minor)
	register(config, node)
	section(config, "discovery")["bootstrapToken"] = object{
		"apiServerEndpoint": endpoint, "token": join.token, "caCertHashes": join.hashes,
	}
	if !node.Worker {
		controlPlane := section(config, "controlPlane")
		local := advertise(controlPlane, node)
		if port := file.apiPort(); port != usualAPIPort {
			local["bindPort"] = port
		}
		if join.certificateKey != "" {
			controlPlane["certificateKey"] = join.certificateKey
		}
	}
	text, err := json.Marshal(config)
	return string(text), err
}
