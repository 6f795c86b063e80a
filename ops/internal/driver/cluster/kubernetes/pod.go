package kubernetes

import (
	"context"
	"net/url"
	"slices"

	"github.com/rackhand/rackhand/inventory"
)

type pod struct {
	Metadata metadata
	Spec     struct{ Volumes []volume }
	Status   struct {
		Phase                                    string
		Conditions                               conditions
		InitContainerStatuses, ContainerStatuses []struct {
			State struct{ Waiting struct{ Reason string } }
		}
	}
}

type volume struct{ EmptyDir *struct{} }

func podsPath(namespace string) string {
	return "/api/v1/namespaces/" + url.PathEscape(namespace) + "/pods"
}

func (s server) podsOn(ctx context.Context, n *apiNode) ([]pod, error) {
	return list[pod](ctx, s, "/api/v1/pods", "spec.nodeName="+n.Metadata.Name)
}

func (p pod) String() string { return p.Metadata.Namespace + "/" + p.Metadata.Name }

// owner is the controller that would replace the pod. Its UID is empty if there is none.
func (p pod) owner() reference {
	for _, r := range p.Metadata.OwnerReferences {
		if r.Controller {
			return r
		}
	}
	return reference{}
}

func (p pod) mirror() bool {
	_, is := p.Metadata.Annotations["kubernetes.io/config.mirror"]
	return is
}

// stays reports a pod that a drain leaves: it belongs to the machine, or has run to its end.
func (p pod) stays() bool {
	return p.mirror() || p.owner().Kind == "DaemonSet" || p.finished()
}

func (p pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

func (p pod) ending() bool { return p.Metadata.DeletionTimestamp != "" }

func (p pod) ready() bool { return !p.ending() && p.Status.Conditions.of("Ready").Status == "True" }

// stuck says why waiting won't make the pod ready, if that is plain.
func (p pod) stuck() string {
	if p.ending() {
		return ""
	}
	if c := p.Status.Conditions.of("PodScheduled"); c.Status == "False" && c.Reason == "Unschedulable" {
		return "unschedulable: " + c.Message
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if reason := c.State.Waiting.Reason; reason == "CrashLoopBackOff" || reason == "InvalidImageName" {
			return "in " + reason
		}
	}
	return ""
}

// losses names the pods whose eviction would lose something that may not be lost.
func losses(pods []pod, may inventory.Eviction) (lost []string) {
	for _, p := range pods {
		switch {
		case p.stays() || p.ending():
		case p.owner().UID == "" && !may.Unowned:
			lost = append(lost, "pod "+p.String()+" (no controller)")
		case !may.EmptyDir && slices.ContainsFunc(p.Spec.Volumes, func(v volume) bool { return v.EmptyDir != nil }):
			lost = append(lost, "pod "+p.String()+" (emptyDir)")
		}
	}
	return lost
}
