package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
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
}

// A shortfall is a workload that has yet to recover.
type shortfall struct{ error }

func (s shortfall) Unwrap() error { return s.error }

// A podCache reads each namespace's pods once.
type podCache map[string][]pod

func (c podCache) count(ctx context.Context, s server, w workload) (ready int, stuck []pod, err error) {
	pods, read := c[w.Namespace]
	if !read {
		if pods, err = list[pod](ctx, s, podsPath(w.Namespace), ""); err != nil {
			return 0, nil, err
		}
		c[w.Namespace] = pods
	}
	for _, p := range pods {
		switch {
		case p.owner().UID != w.UID:
		case p.ready():
			ready++
		case p.stuck() != "":
			stuck = append(stuck, p)
		}
	}
	return ready, stuck, nil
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
		w := workload{Namespace: p.Metadata.Namespace, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
		ready, stuck, err := all.count(ctx, s, w)
		if err != nil {
			return err
		}
		w.Ready, w.Stuck = ready, len(stuck)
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
	var short error
	all := podCache{}
	for _, w := range dr.workloads {
		ready, stuck, err := all.count(ctx, s, w)
		if err != nil {
			return err
		}
		if ready >= w.Ready || ready >= s.replicas(ctx, w) {
			continue
		}
		if len(stuck) <= w.Stuck {
			short = cmp.Or(short, error(shortfall{
				transientf("%s %s/%s has %d of %d pods ready", w.Kind, w.Namespace, w.Name, ready, w.Ready),
			}))
			continue
		}
		p := stuck[len(stuck)-1]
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

// replicas is how many pods a workload wants now, for it may have been scaled down or deleted.
func (s server) replicas(ctx context.Context, w workload) int {
	if w.Kind != "ReplicaSet" && w.Kind != "StatefulSet" {
		return w.Ready
	}
	path := "/apis/apps/v1/namespaces/" + url.PathEscape(w.Namespace) + "/" + strings.ToLower(w.Kind) +
		"s/" + url.PathEscape(w.Name)
	owner, err := get[struct {
		Metadata metadata
		Spec     struct{ Replicas int }
	}](ctx, s, path)
	switch {
	case notFound(err), err == nil && owner.Metadata.UID != w.UID:
		return 0
	case err != nil:
		return w.Ready
	}
	return owner.Spec.Replicas
}
