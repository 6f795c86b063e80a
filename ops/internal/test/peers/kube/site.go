//go:build peers

package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A Site is one test's part of a cluster: a namespace, whose pods run only on the site's own nodes.
type Site struct {
	*Cluster
	Name string
	t    testing.TB
}

// NewSite makes one. Its name, and its nodes' names and addresses, must be its own.
func (c *Cluster) NewSite(t testing.TB, name string) *Site {
	s := &Site{c, name, t}
	s.Must(http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+name+"}")
	return s
}

// Must is Call, for a request that has to succeed.
func (s *Site) Must(method, path, body string) string {
	s.t.Helper()
	answer, err := s.Call(method, path, body)
	require.NoError(s.t, err)
	return answer
}

// Register adds a Node that is ready, as its kubelet would.
func (s *Site) Register(name, address string, controls bool) error {
	labels := "site: " + s.Name
	if controls {
		labels += `, node-role.kubernetes.io/control-plane: ""`
	}
	_, err := s.Call(http.MethodPost, "/api/v1/nodes",
		fmt.Sprintf(`{metadata: {name: %s, labels: {%s}}, status: {allocatable: {pods: "99"},
  addresses: [{type: InternalIP, address: %q}], conditions: [{type: Ready, status: "True"}]}}`, name, labels, address))
	return err
}

// Report has a node's kubelet report from the system with that boot ID.
func (s *Site) Report(name, bootID string) error {
	s.Freeze(name, false)
	_, err := s.Call(http.MethodPatch, "/api/v1/nodes/"+name+"/status",
		fmt.Sprintf(
			`{"status": {"nodeInfo": {"bootID": %q}, "conditions": [{"type": "Ready", "status": "True"}]}}`, bootID))
	return err
}

// Lose leaves a node as the node controller does one whose kubelet has gone silent.
func (s *Site) Lose(name string) {
	s.Freeze(name, true)
	s.Must(http.MethodPatch, "/api/v1/nodes/"+name+"/status",
		`{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}]}}`)
}

// Freeze keeps a node's pods from starting and from ending.
func (s *Site) Freeze(name string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen[name] = on
}

// Crash puts the site's new pods in a crash loop, until it is switched off.
func (s *Site) Crash(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crashing[s.Name] = on
}

// Node is what tests read of one.
type Node struct {
	Metadata struct {
		UID         string
		Annotations map[string]string
	}
	Spec struct{ Unschedulable bool }
}

// Node returns a Node, or nil if there is none of that name.
func (s *Site) Node(name string) (n *Node) {
	text, err := s.Call(http.MethodGet, "/api/v1/nodes/"+name, "")
	if err != nil {
		assert.Contains(s.t, text, `"NotFound"`, err)
		return nil
	}
	assert.NoError(s.t, json.Unmarshal([]byte(text), &n))
	return n
}

// Cordon is somebody else's kubectl cordon, or uncordon.
func (s *Site) Cordon(name string, on bool) {
	s.Must(http.MethodPatch, "/api/v1/nodes/"+name, fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, on))
}

// Deploy makes a ReplicaSet or a StatefulSet, and waits until it is ready.
func (s *Site) Deploy(kind, name string, replicas int) {
	s.t.Helper()
	s.Must(http.MethodPost, "/apis/apps/v1/namespaces/"+s.Name+"/"+strings.ToLower(kind)+"s",
		fmt.Sprintf(`{metadata: {name: %s}, spec: {
  replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {nodeSelector: {site: %[3]s}, containers: [{name: main, image: none}]}}}}`, name, replicas, s.Name))
	require.Eventually(s.t, func() bool { return len(s.Ready(name)) == replicas }, patience, 50*time.Millisecond)
}

// Pod puts a single pod on a node. More of its metadata and its spec are given as flow YAML.
func (s *Site) Pod(name, node, metadata, spec string) {
	s.t.Helper()
	s.Must(http.MethodPost, s.PodsPath(), fmt.Sprintf(`{metadata: {name: %s, labels: {app: %[1]s}, %s},
  spec: {nodeName: %s, containers: [{name: main, image: none}], %s}}`, name, metadata, node, spec))
	require.Eventually(s.t, func() bool { return len(s.Ready(name)) == 1 }, patience, 50*time.Millisecond)
}

// Budget gives an app a disruption budget, and waits until the controller has worked it out.
func (s *Site) Budget(name, app string, minAvailable int) {
	s.t.Helper()
	s.Must(http.MethodPost, s.BudgetsPath(),
		fmt.Sprintf("{metadata: {name: %s}, spec: {minAvailable: %d, selector: {matchLabels: {app: %s}}}}",
			name, minAvailable, app))
	require.Eventually(s.t, func() bool {
		text, _ := s.Call(http.MethodGet, s.BudgetsPath()+"/"+name, "")
		return strings.Contains(text, `"observedGeneration":1`)
	}, patience, 50*time.Millisecond)
}

// PodsPath is where the site's pods are in the API.
func (s *Site) PodsPath() string { return "/api/v1/namespaces/" + s.Name + "/pods" }

// BudgetsPath is where its disruption budgets are.
func (s *Site) BudgetsPath() string {
	return "/apis/policy/v1/namespaces/" + s.Name + "/poddisruptionbudgets"
}

// Ready names the node of each of an app's pods that is ready.
func (s *Site) Ready(app string) (nodes []string) {
	for _, p := range s.pods(s.PodsPath() + "?labelSelector=app%3D" + app) {
		if p.ready() {
			nodes = append(nodes, p.Spec.NodeName)
		}
	}
	return nodes
}
