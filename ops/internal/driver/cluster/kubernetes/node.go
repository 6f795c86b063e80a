package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

const nodesPath = "/api/v1/nodes"

type metadata struct {
	Name, Namespace, UID, ResourceVersion, DeletionTimestamp string

	Labels, Annotations map[string]string
	OwnerReferences     []reference
	ManagedFields       []struct {
		Manager  string
		FieldsV1 struct {
			Spec map[string]json.RawMessage `json:"f:spec"`
		}
	}
}

type reference struct {
	APIVersion, Kind, Name, UID string
	Controller                  bool
}

type condition struct{ Type, Status, Reason, Message string }

type conditions []condition

func (cs conditions) of(kind string) condition {
	if i := slices.IndexFunc(cs, func(c condition) bool { return c.Type == kind }); i >= 0 {
		return cs[i]
	}
	return condition{}
}

// An apiNode is a Node, as the API has it.
type apiNode struct {
	Metadata metadata
	Spec     struct{ Unschedulable bool }
	Status   struct {
		Addresses  []struct{ Type, Address string }
		Conditions conditions
		NodeInfo   struct{ BootID string }
	}
}

func nodePath(name string) string { return nodesPath + "/" + url.PathEscape(name) }

func (n *apiNode) isControlPlane() bool {
	_, now := n.Metadata.Labels["node-role.kubernetes.io/control-plane"]
	_, formerly := n.Metadata.Labels["node-role.kubernetes.io/master"]
	return now || formerly
}

// notReadyReason says why the node is not ready, if it isn't.
func (n *apiNode) notReadyReason() string {
	ready := n.Status.Conditions.of("Ready")
	if ready.Status == "True" {
		return ""
	}
	return "NotReady: " + cmp.Or(ready.Message, ready.Reason, "its kubelet has not reported")
}

// address picks the one that the inventory knows, since a node may have several.
func (n *apiNode) address(known map[string]bool) string {
	var internal string
	for _, a := range n.Status.Addresses {
		if known[strings.ToLower(a.Address)] {
			return a.Address
		}
		if a.Type == "InternalIP" {
			internal = cmp.Or(internal, a.Address)
		}
	}
	return cmp.Or(internal, n.Metadata.Name)
}

func isIP(address string) bool {
	_, err := netip.ParseAddr(address)
	return err == nil
}

// nodeName is the name that a kubelet registers, which is always in lower case.
func nodeName(node cluster.Node) string { return strings.ToLower(node.Name) }

// match returns the Node that a key names, or nil. Of a Node's addresses, it offers the key each one.
func match(key fleet.MemberKey, nodes ...*apiNode) *apiNode {
	var candidates []fleet.Member
	for _, n := range nodes {
		peer := fleet.Peer{ID: n.Metadata.UID, Name: n.Metadata.Name, Address: n.address(nil)}
		candidates = append(candidates, fleet.Member{Peer: peer})
		for _, a := range n.Status.Addresses {
			candidates = append(candidates, fleet.Member{Peer: fleet.Peer{ID: peer.ID, Address: a.Address}})
		}
	}
	found := key.Find(candidates)
	if found == nil {
		return nil
	}
	return nodes[slices.IndexFunc(nodes, func(n *apiNode) bool { return n.Metadata.UID == found.ID })]
}

// nodeWithSameName returns the Node of the machine's name, which may be another machine's. It is nil if there is none.
func (s server) nodeWithSameName(ctx context.Context, node cluster.Node) (*apiNode, error) {
	n, err := get[*apiNode](ctx, s, nodePath(nodeName(node)))
	if notFound(err) {
		return nil, nil
	}
	return n, err
}

// find returns the machine's Node, or nil if there is none.
func (s server) find(ctx context.Context, node cluster.Node) (*apiNode, error) {
	named, err := s.nodeWithSameName(ctx, node)
	if err != nil {
		return nil, err
	}
	// Listing a large cluster is slow, so it is skipped if that Node matches the most reliable identifier we have.
	surest := fleet.MemberKey{ID: node.ID}
	if node.ID == "" {
		surest.Address = node.Address
	}
	if named != nil && match(surest, named) != nil {
		return named, nil
	}
	all, err := list[*apiNode](ctx, s, nodesPath, "")
	if err != nil {
		return nil, err
	}
	key := node.Key()
	key.Name = nodeName(node)
	return match(key, all...), nil
}

// patchNode changes a Node, unless somebody else has since it was read. An annotation that is nil is removed.
func (s server) patchNode(ctx context.Context, n *apiNode, annotations, spec object) error {
	_, err := s.send(ctx, http.MethodPatch, nodePath(n.Metadata.Name), object{
		"metadata": object{"resourceVersion": n.Metadata.ResourceVersion, "annotations": annotations}, "spec": spec,
	})
	return err
}
