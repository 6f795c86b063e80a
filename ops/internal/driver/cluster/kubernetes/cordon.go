package kubernetes

import (
	"context"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// cordonMark tells rackhand's cordon from somebody else's, in any process and after any crash.
const cordonMark = "rackhand/cordoned"

func (n *apiNode) cordonIsOurs() bool {
	for _, m := range n.Metadata.ManagedFields {
		// Ours was lifted by hand, and another set since.
		if _, set := m.FieldsV1.Spec["f:unschedulable"]; set && m.Manager != agent {
			return false
		}
	}
	return n.Metadata.Annotations[cordonMark] != ""
}

func (s server) cordon(ctx context.Context, n *apiNode) error {
	if n.Spec.Unschedulable {
		return nil
	}
	return s.amend(ctx, n, object{cordonMark: "true"}, object{"unschedulable": true})
}

func (d *driver) Undrain(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return d.until(ctx, known, node.Progress, func(s server) error {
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
		err = s.amend(ctx, n, object{cordonMark: nil, movedMark: nil}, spec)
		if err == nil && n.Spec.Unschedulable && !n.cordonIsOurs() {
			node.Progress("somebody else cordoned it, so it stays cordoned")
		}
		return err
	})
}

// controlPlaneReady keeps the next API server from going down before this one is back. A Node is Ready sooner.
func (s server) controlPlaneReady(ctx context.Context, n *apiNode) error {
	if !n.controls() {
		return nil
	}
	pods, err := s.podsOn(ctx, n)
	for _, p := range pods {
		if p.mirror() && p.Metadata.Labels["tier"] == "control-plane" && !p.ready() {
			return waiting("pod %s is not ready", p)
		}
	}
	return err
}
