//go:build peers

package kube

import (
	"encoding/json"
	"net/http"
)

// Pod is what tests read of one.
type Pod struct {
	Metadata struct{ Name, Namespace, UID, DeletionTimestamp string }
	Spec     struct{ NodeName string }
	Status   struct {
		Phase      string
		Conditions []struct{ Type, Status string }
	}
}

func (c *Cluster) pods(path string) []Pod {
	var list struct{ Items []Pod }
	text, _ := c.Call(http.MethodGet, path, "")
	_ = json.Unmarshal([]byte(text), &list) // callers ask again
	return list.Items
}

const (
	running = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	looping = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}],
		"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}`
)

// runPods does for every pod what its kubelet would: start it, or confirm that it has ended.
func (c *Cluster) runPods() {
	for _, p := range c.pods("/api/v1/pods") {
		c.mu.Lock()
		frozen, crashing := c.frozen[p.Spec.NodeName], c.crashing[p.Metadata.Namespace]
		c.mu.Unlock()
		// What fails here is tried again in the next turn.
		switch path := "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name; {
		case p.Spec.NodeName == "" || frozen:
		case p.Metadata.DeletionTimestamp != "":
			_, _ = c.Call(http.MethodDelete, path, "{gracePeriodSeconds: 0, preconditions: {uid: "+p.Metadata.UID+"}}")
		case p.Status.Phase == "Pending" && crashing:
			_, _ = c.Call(http.MethodPatch, path+"/status", looping)
		case p.Status.Phase == "Pending", p.Status.Phase == "Running" && !crashing && !p.ready():
			_, _ = c.Call(http.MethodPatch, path+"/status", running)
		}
	}
}

func (p Pod) ready() bool {
	for _, c := range p.Status.Conditions {
		if c.Type == "Ready" {
			return c.Status == "True" && p.Metadata.DeletionTimestamp == ""
		}
	}
	return false
}
