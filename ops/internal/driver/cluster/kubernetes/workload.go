package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// workloadsAnnotation holds the workloads of a drain, so that a second try still waits for what the first one evicted.
const workloadsAnnotation = "rackhand/moved"

// stuckGrace lets a replacement be unschedulable for a moment, as while the scheduler catches up.
const stuckGrace = 2 * time.Second

// A workload is a controller with pods on the node, as it was before the drain.
type workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	Ready     int    `json:"ready"`
	Stuck     int    `json:"stuck,omitempty"`
	Unready   int    `json:"unready,omitempty"`
	// APIVersion is empty in the annotations that an older rackhand wrote.
	APIVersion string `json:"apiVersion,omitempty"`
}

// A shortfall is a workload that has yet to recover.
type shortfall struct{ error }

func (s shortfall) Unwrap() error { return s.error }

// A podCache reads each namespace's pods once.
type podCache map[string][]pod

// A podCount is of one workload's pods. Those that are ending or finished aren't in it.
type podCount struct {
	ready, unready int
	stuck          []pod
}

func (c podCache) count(ctx context.Context, s server, w workload) (n podCount, err error) {
	pods, read := c[w.Namespace]
	if !read {
		if pods, err = list[pod](ctx, s, podsPath(w.Namespace), ""); err != nil {
			return n, err
		}
		c[w.Namespace] = pods
	}
	for _, p := range pods {
		switch {
		case p.owner().UID != w.UID || p.ending() || p.finished():
		case p.ready():
			n.ready++
		default:
			n.unready++
			if p.stuck() != "" {
				n.stuck = append(n.stuck, p)
			}
		}
	}
	return n, nil
}

func (dr *drain) noteWorkloads(ctx context.Context, s server, pods []pod) error {
	n, err := get[*apiNode](ctx, s, nodePath(dr.target.Metadata.Name))
	if err != nil {
		return err
	}
	dr.workloads = nil
	if mark := n.Metadata.Annotations[workloadsAnnotation]; mark != "" &&
		json.Unmarshal([]byte(mark), &dr.workloads) != nil {
		return fmt.Errorf(
			"cannot read what an earlier drain moved; once that runs elsewhere: kubectl annotate node %s %s-",
			n.Metadata.Name, workloadsAnnotation)
	}
	before, all := len(dr.workloads), podCache{}
	for _, p := range pods {
		owner := p.owner()
		// A job's pod may finish instead of becoming ready.
		if owner.UID == "" || owner.Kind == "Job" || slices.ContainsFunc(dr.workloads, func(w workload) bool {
			return w.UID == owner.UID
		}) {
			continue
		}
		w := workload{
			Namespace: p.Metadata.Namespace, Kind: owner.Kind, Name: owner.Name, UID: owner.UID,
			APIVersion: owner.APIVersion,
		}
		now, err := all.count(ctx, s, w)
		if err != nil {
			return err
		}
		w.Ready, w.Unready, w.Stuck = now.ready, now.unready, len(now.stuck)
		dr.workloads = append(dr.workloads, w)
	}
	if len(dr.workloads) == before {
		return nil
	}
	text, err := json.Marshal(dr.workloads)
	if err != nil {
		return err
	}
	return s.patchNode(ctx, n, object{workloadsAnnotation: string(text)}, object{})
}

// settled returns nil once every workload has as many ready pods as it had.
func (dr *drain) settled(ctx context.Context, s server) error {
	if dr.config.Eviction.SkipWait {
		return nil
	}
	var short error
	all := podCache{}
	for _, w := range dr.workloads {
		now, err := all.count(ctx, s, w)
		if err != nil {
			return err
		}
		if now.ready >= w.Ready || now.ready >= s.wanted(ctx, w, now) {
			continue
		}
		if len(now.stuck) <= w.Stuck {
			short = cmp.Or(short, error(shortfall{
				transientf("%s %s/%s has %d of %d pods ready", w.Kind, w.Namespace, w.Name, now.ready, w.Ready),
			}))
			continue
		}
		p := now.stuck[len(now.stuck)-1]
		err = transientf("pod %s is %s", p, p.stuck())
		if dr.stuck.IsZero() {
			dr.stuck = time.Now()
		}
		if time.Since(dr.stuck) > stuckGrace {
			return noRetry{err}
		}
		return err
	}
	dr.stuck = time.Time{}
	return short
}

// replicaPaths are where the API has the kinds of controller that are sure to replace a pod.
var replicaPaths = map[string]string{
	"apps/v1 ReplicaSet":       "/apis/apps/v1/namespaces/%s/replicasets/%s",
	"apps/v1 StatefulSet":      "/apis/apps/v1/namespaces/%s/statefulsets/%s",
	"v1 ReplicationController": "/api/v1/namespaces/%s/replicationcontrollers/%s",
}

// wanted is how many pods a workload wants now, for it may have been scaled down or deleted.
func (s server) wanted(ctx context.Context, w workload, now podCount) int {
	path, known := replicaPaths[cmp.Or(w.APIVersion, "apps/v1")+" "+w.Kind]
	if !known {
		// An operator may never replace the pod, so only the replacements that it has made are waited for.
		return now.ready + now.unready - w.Unready
	}
	owner, err := get[struct {
		Metadata metadata
		Spec     struct{ Replicas int }
	}](ctx, s, fmt.Sprintf(path, url.PathEscape(w.Namespace), url.PathEscape(w.Name)))
	switch {
	case notFound(err), err == nil && (owner.Metadata.UID != w.UID || owner.Metadata.DeletionTimestamp != ""):
		return 0
	case err != nil:
		return w.Ready
	}
	return owner.Spec.Replicas
}
