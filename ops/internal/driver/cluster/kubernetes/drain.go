package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

func (d *driver) Losses(ctx context.Context, node cluster.Node) ([]string, error) {
	return firstAnswer(ctx, d, d.lastKnown(), func(ctx context.Context, s server) ([]string, error) {
		n, err := s.find(ctx, node)
		if err != nil || n == nil {
			return nil, err
		}
		pods, err := s.podsOn(ctx, n)
		return losses(pods, d.config.Eviction), err
	})
}

// A drain is the state of one call of Drain.
type drain struct {
	*driver
	node cluster.Node
	how  cluster.Draining

	target    *apiNode
	leaving   map[string]bool // by UID, so that a successor of the same name is not taken for the pod
	workloads []workload
	stuck     time.Time // since when a replacement has been seen stuck
}

func (d *driver) Drain(ctx context.Context, known cluster.Known, node cluster.Node, how cluster.Draining) error {
	dr := &drain{driver: d, node: node, how: how}
	err := d.retry(ctx, known, node.Progress, func(s server) error {
		known.ID = s.clusterID
		return dr.begin(ctx, s)
	})
	if err != nil || dr.target == nil {
		return err
	}
	if how.Dead {
		node.Progress("cordoned; it is not ready, so nothing on it is evicted")
		return nil
	}
	return d.retry(ctx, known, node.Progress, func(s server) error { return dr.advance(ctx, s) })
}

// begin cordons the node, and settles what is to leave it.
func (dr *drain) begin(ctx context.Context, s server) (err error) {
	dr.target, err = s.find(ctx, dr.node)
	if err != nil || dr.target == nil {
		return err
	}
	if dr.how.Dead {
		return s.cordon(ctx, dr.target)
	}
	// Once before the cordon, so that a refusal changes nothing, and once after, when no more pods can come.
	if _, err := dr.evictable(ctx, s); err != nil {
		return err
	}
	if err := s.cordon(ctx, dr.target); err != nil {
		return err
	}
	pods, err := dr.evictable(ctx, s)
	if err != nil {
		return err
	}
	dr.leaving = map[string]bool{}
	for _, p := range pods {
		dr.leaving[p.Metadata.UID] = true
	}
	return dr.noteWorkloads(ctx, s, pods)
}

func (dr *drain) evictable(ctx context.Context, s server) ([]pod, error) {
	pods, err := s.podsOn(ctx, dr.target)
	if lost := losses(pods, dr.config.Eviction); len(lost) > 0 && !dr.how.Lose {
		return nil, fmt.Errorf("a drain would lose %s; move that, or allow it under the cluster's drain key",
			strings.Join(lost, ", "))
	}
	return slices.DeleteFunc(pods, pod.stays), err
}

// advance evicts what it may, and says what the drain still waits for.
func (dr *drain) advance(ctx context.Context, s server) error {
	pods, err := s.podsOn(ctx, dr.target)
	if err != nil {
		return err
	}
	// Check before evicting more pods: a disruption budget that a crash loop has used up will never allow them. A
	// forced drain still moves what it can.
	unsettled := dr.settled(ctx, s)
	if _, short := errors.AsType[shortfall](unsettled); unsettled != nil && !short && !dr.how.Lose {
		return unsettled
	}
	var blocked, ending error
	for _, p := range pods {
		if !dr.leaving[p.Metadata.UID] {
			continue
		}
		ending = transientf("pod %s is still terminating", p)
		if p.ending() {
			continue
		}
		switch why, err := s.evict(ctx, p); {
		case err != nil:
			return err
		case why == "":
			dr.node.Progress("evicted pod " + p.String())
		case blocked == nil:
			blocked = transientf("pod %s can't be evicted: %s", p, why)
		}
	}
	switch {
	case blocked != nil:
		return blocked
	case ending != nil:
		return ending
	}
	return unsettled
}

// evict requests a pod's eviction, and returns why that is not allowed yet. It never deletes the pod, which would
// bypass its disruption budget.
func (s server) evict(ctx context.Context, p pod) (whyNot string, _ error) {
	m := p.Metadata
	_, err := s.send(ctx, http.MethodPost, podsPath(m.Namespace)+"/"+url.PathEscape(m.Name)+"/eviction", object{
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": m.Name, "namespace": m.Namespace},
		"deleteOptions": object{"preconditions": object{"uid": m.UID}},
	})
	r, refused := errors.AsType[*apiError](err)
	if !refused {
		return "", err
	}
	for _, cause := range r.Details.Causes {
		if cause.Reason == "DisruptionBudget" || cause.Reason == "NamespaceTerminating" {
			return cause.Message, nil
		}
	}
	switch r.code {
	case http.StatusNotFound:
		return "", nil
	case http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError: // the last, for a pod under two budgets
		return r.Error(), nil
	}
	return "", fmt.Errorf("evicting pod %s: %w", p, err)
}
