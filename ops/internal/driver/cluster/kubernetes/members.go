package kubernetes

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func (d *driver) Observe(ctx context.Context, known cluster.Known) fleet.ClusterView {
	view, err := firstAnswer(ctx, d, known, func(ctx context.Context, s server) (fleet.ClusterView, error) {
		nodes, err := list[*apiNode](ctx, s, nodesPath, "")
		if err != nil {
			return fleet.ClusterView{}, err
		}
		d.learnPort(ctx, s)
		return fleet.ClusterView{
			Answered: true, ID: s.clusterID, Members: members(nodes, known, d.apiPort(s.client)),
		}, nil
	})
	if err != nil {
		err = d.explainNoKubeconfig(err, known)
		view = fleet.ClusterView{
			ID: known.ID, Problem: &fleet.Problem{Reason: err.Error(), Lasting: fault.KindOf(err) != fault.Transient},
		}
		for _, p := range known.Members {
			view.Members = append(view.Members, fleet.Member{Peer: p, Reason: err.Error()})
		}
	}
	known.Members = nil
	for _, m := range view.Members {
		known.Members = append(known.Members, m.Peer)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = known
	return view
}

func members(nodes []*apiNode, known cluster.Known, port string) (members []fleet.Member) {
	wanted := map[string]bool{}
	for _, address := range known.Addresses {
		wanted[strings.ToLower(address)] = true
	}
	for _, n := range nodes {
		m := fleet.Member{
			Peer: fleet.Peer{
				ID: n.Metadata.UID, Name: n.Metadata.Name, Address: n.address(wanted), Worker: !n.isControlPlane(),
			},
			Healthy: n.notReadyReason() == "", Reason: n.notReadyReason(),
		}
		if n.isControlPlane() {
			m.Endpoint = net.JoinHostPort(m.Address, port)
		}
		members = append(members, m)
	}
	return members
}

// learnPort asks where the API servers listen, which a balancer in front of them hides.
// Until that is known, the kubeconfig's port stands in.
func (d *driver) learnPort(ctx context.Context, s server) {
	d.mu.Lock()
	known := d.port != ""
	d.mu.Unlock()
	if known {
		return
	}
	slice, err := get[struct{ Ports []struct{ Port int } }](ctx, s,
		"/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes")
	if err == nil && len(slice.Ports) > 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.port = strconv.Itoa(slice.Ports[0].Port)
	}
}

// CheckSelf compares boot IDs, because a Node that reboots quickly stays Ready without its kubelet having reported.
func (d *driver) CheckSelf(ctx context.Context, node cluster.Node) error {
	bootID, err := node.Ask(ctx, "cat /proc/sys/kernel/random/boot_id", nil)
	if err != nil {
		return err
	}
	bootID = strings.TrimSpace(bootID)
	if bootID == "" {
		return transientf("its boot ID can't be read, so its kubelet's report may be from before a restart")
	}
	n, err := firstAnswer(ctx, d, d.lastKnown(), func(ctx context.Context, s server) (*apiNode, error) {
		return s.find(ctx, node)
	})
	switch {
	case err != nil:
		return err
	case n == nil:
		return transientf("missing from cluster %s", d.config.Name)
	case n.Status.NodeInfo.BootID != bootID:
		return transientf("its kubelet has not reported since the machine started")
	case n.notReadyReason() != "":
		return transientf("%s", n.notReadyReason())
	}
	return nil
}

// Remove deletes the Node with that UID, and never a later one of the same name.
func (d *driver) Remove(ctx context.Context, known cluster.Known, memberID string, progress func(string)) error {
	return d.retry(ctx, known, progress, func(s server) error {
		nodes, err := list[*apiNode](ctx, s, nodesPath, "")
		i := slices.IndexFunc(nodes, func(n *apiNode) bool { return n.Metadata.UID == memberID })
		if i < 0 {
			return err
		}
		name := nodes[i].Metadata.Name
		deleting := transientf("Node %s is being deleted; a finalizer may hold it", name)
		if nodes[i].Metadata.DeletionTimestamp != "" {
			return deleting
		}
		if err := known.Guard(ctx); err != nil {
			return noRetry{err}
		}
		_, err = s.send(ctx, http.MethodDelete, nodePath(name), object{"preconditions": object{"uid": memberID}})
		if err != nil && !notFound(err) {
			return err
		}
		return deleting
	})
}
