package kubernetes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

const (
	initKind    = "InitConfiguration"
	clusterKind = "ClusterConfiguration"
	joinKind    = "JoinConfiguration"

	v1beta3      = "kubeadm.k8s.io/v1beta3"
	v1beta4      = "kubeadm.k8s.io/v1beta4"
	firstV1beta4 = 31 // the minor version of Kubernetes
	usualAPIPort = 6443
)

// A kubeadmFile is the documents of a file of kubeadm's. All that rackhand doesn't set is passed on as it is.
type kubeadmFile []object

// parseKubeadmFile takes an empty text too.
func parseKubeadmFile(text []byte) (file kubeadmFile, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for n := 1; ; n++ {
		var doc object
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			return nil, fmt.Errorf("its document %d is not a map in YAML, with each key once (%s)", n, lineOf(err))
		}
		kind := textAt(doc, "kind")
		switch {
		case len(doc) == 0:
		case kind == "" || textAt(doc, "apiVersion") == "":
			return nil, fmt.Errorf("its document %d lacks kind or apiVersion", n)
		case file.find(kind) != nil:
			return nil, fmt.Errorf("it has two documents of the kind %q", kind)
		default:
			file = append(file, doc)
		}
	}
}

func (f kubeadmFile) find(kind string) object {
	if i := slices.IndexFunc(f, func(doc object) bool { return doc["kind"] == kind }); i >= 0 {
		return f[i]
	}
	return nil
}

// document finds one of kubeadm's own, or adds it in the API version of the others or else of that Kubernetes.
func (f *kubeadmFile) document(kind string, minor int) object {
	if doc := f.find(kind); doc != nil {
		return doc
	}
	version := v1beta4
	if minor < firstV1beta4 {
		version = v1beta3
	}
	if kind != joinKind { // a join may come years later, when kubeadm no longer reads the file's version
		version = cmp.Or(textAt(f.find(clusterKind), "apiVersion"), textAt(f.find(initKind), "apiVersion"), version)
	}
	doc := object{"apiVersion": version, "kind": kind}
	*f = append(*f, doc)
	return doc
}

func (f kubeadmFile) text() (string, error) {
	var docs []string
	for _, doc := range f {
		text, err := yaml.Marshal(doc)
		if err != nil {
			return "", err
		}
		docs = append(docs, string(text))
	}
	return strings.Join(docs, "---\n"), nil
}

// apiPort is where the API servers themselves listen.
func (f kubeadmFile) apiPort() int {
	port, _ := valueAt(f.find(initKind), "localAPIEndpoint", "bindPort").(int)
	return cmp.Or(port, usualAPIPort)
}

func valueAt(doc object, keys ...string) (value any) {
	for _, key := range keys {
		value = doc[key]
		doc, _ = value.(object)
	}
	return value
}

func textAt(doc object, keys ...string) string {
	text, _ := valueAt(doc, keys...).(string)
	return text
}

// section returns the map under a key, which is added if there is none.
func section(doc object, key string) object {
	inner, ok := doc[key].(object)
	if !ok {
		inner = object{}
		doc[key] = inner
	}
	return inner
}

// ownKeys are those that rackhand sets for each node or each join, so that one value in the file would be wrong.
var ownKeys = [][]string{
	{initKind, "certificateKey"}, {initKind, "nodeRegistration", "name"},
	{initKind, "localAPIEndpoint", "advertiseAddress"},
	{joinKind, "nodeRegistration", "name"}, {joinKind, "discovery", "bootstrapToken"}, {joinKind, "discovery", "file"},
	{joinKind, "discovery", "tlsBootstrapToken"}, {joinKind, "controlPlane"},
}

// check refuses what contradicts the inventory. The rest is for kubeadm to judge.
func (f kubeadmFile) check(c *inventory.Cluster) error {
	for _, keys := range ownKeys {
		if valueAt(f.find(keys[0]), keys[1:]...) != nil {
			return fmt.Errorf("its %s has %s, which rackhand sets; remove that", keys[0], strings.Join(keys[1:], "."))
		}
	}
	for _, kind := range []string{initKind, joinKind} {
		for _, key := range []string{"nodeRegistration", "localAPIEndpoint", "discovery"} {
			value := f.find(kind)[key]
			if _, isMap := value.(object); value != nil && !isMap {
				return fmt.Errorf("%s of its %s is not a map", key, kind)
			}
		}
	}
	doc := f.find(clusterKind)
	endpoint, pki := textAt(doc, "controlPlaneEndpoint"), textAt(doc, "certificatesDir")
	sameEndpoint := strings.EqualFold(endpoint, c.Create.Endpoint) ||
		strings.EqualFold(fmt.Sprint(endpoint, ":", f.apiPort()), c.Create.Endpoint)
	switch {
	case endpoint != "" && !sameEndpoint:
		return fmt.Errorf("its controlPlaneEndpoint is %q, but create.endpoint is %s; remove it",
			endpoint, c.Create.Endpoint)
	case pki != "" && path.Clean(pki) != path.Join(c.DataDir, "pki"):
		return fmt.Errorf("its certificatesDir is not %s/pki, where rackhand looks; remove it", c.DataDir)
	case c.Etcd != "" && valueAt(doc, "etcd", "external") != nil:
		return errors.New("its etcd is external, but the cluster's key etcd is for a stacked one; remove either")
	}
	return nil
}

// register names the node in an InitConfiguration or a JoinConfiguration.
func register(doc object, node cluster.Node) {
	registration := section(doc, "nodeRegistration")
	registration["name"] = nodeName(node)
	if !isIP(node.Address) {
		return
	}
	if doc["apiVersion"] == v1beta3 {
		section(registration, "kubeletExtraArgs")["node-ip"] = node.Address
		return
	}
	args, _ := registration["kubeletExtraArgs"].([]any)
	args = slices.DeleteFunc(args, func(arg any) bool {
		named, _ := arg.(object)
		return named["name"] == "node-ip"
	})
	registration["kubeletExtraArgs"] = append(args, object{"name": "node-ip", "value": node.Address})
}

// advertise says where the node's API server listens, and returns that section.
func advertise(doc object, node cluster.Node) object {
	local := section(doc, "localAPIEndpoint")
	if isIP(node.Address) {
		local["advertiseAddress"] = node.Address
	}
	return local
}

// forInit is the file for kubeadm init on the node, whose kubeadm has that version. It changes f's documents.
func (f kubeadmFile) forInit(endpoint string, node cluster.Node, version string, minor int) (string, error) {
	f = slices.DeleteFunc(slices.Clone(f), func(doc object) bool { return doc["kind"] == joinKind })
	first, whole := f.document(initKind, minor), f.document(clusterKind, minor)
	register(first, node)
	advertise(first, node)
	if first["bootstrapTokens"] == nil {
		// init always makes a token, which would last a day. Nobody uses it: each join gets its own.
		first["bootstrapTokens"] = []object{{"ttl": tokenLife.String()}}
	}
	whole["controlPlaneEndpoint"] = endpoint
	if whole["kubernetesVersion"] == nil {
		whole["kubernetesVersion"] = version // or kubeadm would ask the Internet for the latest
	}
	return f.text()
}
