package kubernetes

import (
	"context"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// cordonAnnotation marks a cordon as rackhand's. It is on the Node, so any process can see it, even after a crash.
const cordonAnnotation = "rackhand/cordoned"

func (n *apiNode) cordonIsOurs() bool {
	for _, m := range n.Metadata.ManagedFields {
		// Our cordon was lifted by hand, and someone else has cordoned the node since.
		if _, set := m.FieldsV1.Spec["f:unschedulable"]; set && m.Manager != agent {
			return false
		}
	}
	return n.Metadata.Annotations[cordonAnnotation] != ""
}

func (s server) cordon(ctx context.Context, n *apiNode) error {
	if n.Spec.Unschedulable {
		return nil
	}
	return s.patchNode(ctx, n, object{cordonAnnotation: "true"}, object{"unschedulable": true})
}

func (d *driver) Undrain(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.retry(ctx, known, node.Progress, func(s server) error {
		n, err := s.find(ctx, node)
		if err != nil || n == nil {
			return err
		}
		if err := s.controlPlaneReady(ctx, n); err != nil {
			return err
		}
		spec := object{}
		if n.cordonIsOurs() {
			spec["unschedulable"] = nil
		}
		err = s.patchNode(ctx, n, object{cordonAnnotation: nil, workloadsAnnotation: nil}, spec)
		if err == nil && n.Spec.Unschedulable && !n.cordonIsOurs() {
			node.Progress("somebody else cordoned it, so it stays cordoned")
		}
		return err
	})
}

// controlPlaneReady keeps the next API server from going down before this one is back. A Node is Ready sooner.
func (s server) controlPlaneReady(ctx context.Context, n *apiNode) error {
	if !n.isControlPlane() {
		return nil
	}
	pods, err := s.podsOn(ctx, n)
	for _, p := range pods {
		if p.mirror() && p.Metadata.Labels["tier"] == "control-plane" && !p.ready() {
			return transientf("pod %s is not ready", p)
		}
	}
	return err
}
