package kubernetes

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

//go:embed scripts/init.sh
var initScript string

var _ cluster.Creator = (*driver)(nil)

// Create runs kubeadm init, unless that has succeeded for this token, and fetches rackhand's login.
// It doesn't wait for the Node to be ready, which none is before the cluster has a network.
func (d *driver) Create(ctx context.Context, token string, node cluster.Node) (view fleet.ClusterView, _ error) {
	if d.config.Create == nil {
		return view, fmt.Errorf("cluster %s has no key create; add that, or start it by hand and: rackhand adopt",
			d.config.Name)
	}
	if err := checkName(node); err != nil {
		return view, err
	}
	if err := d.ensureInit(ctx, token, node); err != nil {
		return view, err
	}
	if err := d.fetchLogin(ctx, node); err != nil {
		return view, err
	}
	known := cluster.Known{Token: token, Addresses: []string{node.Address}, Voters: []string{node.Address}}
	err := d.retry(ctx, known, node.Progress, func(s server) error {
		nodes, err := list[*apiNode](ctx, s, nodesPath, "")
		if err != nil {
			return err
		}
		if err := checkAlone(node, nodes); err != nil {
			return err
		}
		if len(nodes) == 0 || !nodes[0].isControlPlane() {
			return transientf("its kubelet has not registered a control-plane Node %s", nodeName(node))
		}
		d.learnPort(ctx, s)
		view = fleet.ClusterView{Answered: true, ID: s.clusterID, Members: members(nodes, known, d.apiPort(s.client))}
		return nil
	})
	return view, err
}

func (d *driver) ensureInit(ctx context.Context, token string, node cluster.Node) error {
	file, err := d.kubeadmFile(node.Config)
	if err != nil {
		return err
	}
	// A node's commands take turns, so this waits for an init that outlived the rackhand that began it.
	if err := node.Run(ctx, "true", nil); err != nil {
		return err
	}
	held, err := d.inspect(ctx, node)
	switch {
	case err != nil:
		return err
	case held.data && held.creation != token:
		return fmt.Errorf("%s holds a cluster that rackhand did not begin. To keep it, copy its admin.conf to %s, "+
			"and: rackhand adopt -l cluster=%s. Otherwise run kubeadm reset there",
			d.config.DataDir, d.config.Kubeconfig, d.config.Name)
	case held.data && held.created:
		return nil
	case held.data:
		if err := d.undoInit(ctx, node, held); err != nil {
			return err
		}
	}
	if err := d.CheckUnused(ctx); err != nil {
		return err
	}
	return d.runInit(ctx, token, node, file)
}

var kubeadmVersion = lazy.Regexp(`(?m)^v1\.(\d+)\.\d+`)

func (d *driver) runInit(ctx context.Context, token string, node cluster.Node, file kubeadmFile) error {
	out, err := node.Ask(ctx, "kubeadm version -o short", nil)
	if err != nil {
		return fmt.Errorf("asking for kubeadm's version: %w; the node's workflow must install kubeadm", err)
	}
	version := kubeadmVersion().FindStringSubmatch(out)
	if version == nil {
		return fmt.Errorf("kubeadm version printed %.40q, which is no version", out)
	}
	minor, _ := strconv.Atoi(version[1])
	env := d.env(node)
	env["KUBE_CREATION"] = token
	if env["KUBE_INIT_CONFIG"], err = file.forInit(d.config.Create.Endpoint, node, version[0], minor); err != nil {
		return err
	}
	node.Progress("running kubeadm init")
	if err := node.Run(ctx, initScript, env); err != nil {
		return fmt.Errorf("kubeadm init, with the endpoint %s: %w", d.config.Create.Endpoint, err)
	}
	return nil
}

// undoInit resets a node whose init stopped half-way, since kubeadm init can't be run twice.
func (d *driver) undoInit(ctx context.Context, node cluster.Node, held nodeFiles) error {
	// rackhand writes no login before init has succeeded, so one that is there is of somebody who uses the cluster.
	err := d.checkNoLogin()
	if err == nil {
		err = d.checkAbandoned(ctx, node, held)
	}
	if err != nil {
		return fmt.Errorf("its kubeadm init did not finish, and it is not reset: %w", err)
	}
	node.Progress("its kubeadm init did not finish; resetting it, to begin again")
	if err := d.runReset(ctx, node, true); err != nil {
		return err
	}
	return d.Reset(ctx, node)
}

// checkAbandoned makes sure that nobody has finished by hand the cluster that rackhand began on the node, or joined it.
func (d *driver) checkAbandoned(ctx context.Context, node cluster.Node, held nodeFiles) error {
	if held.worked && !held.created && !held.failedLate {
		return fmt.Errorf("a kubeadm init, perhaps one run by hand, has made a working cluster there. To keep that, "+
			"copy its admin.conf to %s, and: rackhand adopt -l cluster=%s. Otherwise run kubeadm reset there",
			d.config.Kubeconfig, d.config.Name)
	}
	file, _ := parseKubeadmFile(node.Config) // only for its port, and a broken file must not block a teardown
	text, err := d.readFile(ctx, node, adminFile)
	if err != nil || text == "" {
		return err // init writes that file before it starts anything
	}
	admin, err := readAdminLogin(text, node)
	if err != nil {
		return err
	}
	_, login, err := admin.kubeconfig(d.config.Create.Endpoint, "")
	if err != nil {
		return err
	}
	c := d.newClient(login, adminFile+" on "+node.Name, nil)
	defer c.close()
	own := "https://" + net.JoinHostPort(node.Address, strconv.Itoa(file.apiPort()))
	for _, url := range []string{"https://" + d.config.Create.Endpoint, own} {
		var nodes []*apiNode
		bounded, cancel := context.WithTimeout(ctx, readTimeout)
		nodes, err = list[*apiNode](bounded, server{client: c, url: url}, nodesPath, "")
		cancel()
		if err == nil {
			return checkAlone(node, nodes)
		}
		// init gives the administrator its rights before it lets any node join.
		if refusedWith(err, http.StatusForbidden) && !held.worked {
			return nil
		}
	}
	// An API server that has worked may only be starting, as it is for a while after SSH answers.
	if errors.Is(err, syscall.ECONNREFUSED) && !held.worked {
		return nil
	}
	return fault.Errorf(fault.KindOf(err),
		"cannot tell whether another node has joined (%w). If none has, run kubeadm reset there", err)
}

func checkAlone(node cluster.Node, nodes []*apiNode) error {
	var others []string
	for _, n := range nodes {
		if n.Metadata.Name != nodeName(node) {
			others = append(others, n.Metadata.Name)
		}
	}
	if len(others) > 0 {
		return fmt.Errorf("it is in a cluster with %s. To take that over, put its admin.conf in the cluster's "+
			"kubeconfig, and run rackhand adopt", strings.Join(others, ", "))
	}
	return nil
}

// kubeadmFile reads create.config, of which text is the content.
func (d *driver) kubeadmFile(text []byte) (kubeadmFile, error) {
	if d.config.Create == nil {
		return nil, nil
	}
	file, err := parseKubeadmFile(text)
	if err == nil {
		err = file.check(d.config)
	}
	if err != nil {
		return nil, fmt.Errorf("create.config %s: %w", d.config.Create.Config, err)
	}
	return file, nil
}

func (d *driver) CheckConfig(node cluster.Node) error {
	_, err := d.kubeadmFile(node.Config)
	return cmp.Or(err, checkName(node))
}
