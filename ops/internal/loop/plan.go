package loop

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

const everything = observe.Status | observe.Preflight | observe.Settings

// depths says what each verb observes: only what its steps can use, so that a repair isn't blocked by what it repairs.
var depths = map[plan.Verb]observe.Depth{
	plan.Apply: everything, plan.Retry: everything, plan.Provision: everything,
	plan.Join: everything, plan.Reboot: everything,
	plan.Leave: everything, plan.Teardown: everything, plan.Adopt: everything,

	plan.Configure: everything, plan.Run: everything, plan.Rescue: everything,
	plan.Note:     0,
	plan.Drain:    observe.Status, // the health checks say who is left to serve
	plan.Discover: everything | observe.Survey,
	plan.Forget:   observe.Services,
	plan.Trust:    observe.HostKey,

	plan.Backup:  observe.Services, // and more, if the cluster has no leader
	plan.Recover: observe.Status | observe.Preflight,

	plan.BMCPassword: observe.Account | observe.Host,

	plan.BMCReset:   observe.BMC | observe.Host,
	plan.Events:     observe.BMC,
	plan.Identify:   observe.BMC,
	plan.Boot:       observe.BMC | observe.Services,
	plan.PowerOn:    observe.BMC | observe.Services,
	plan.PowerOff:   observe.BMC | observe.Services | observe.Host,
	plan.PowerSoft:  observe.BMC | observe.Services | observe.Host,
	plan.PowerCycle: observe.BMC | observe.Services | observe.Host,
}

func depthFor(inv *inventory.Inventory, req plan.Request) (observe.Depth, error) {
	depth, known := depths[req.Verb]
	if req.Verb == plan.Events && req.Argument == "ack" {
		depth |= observe.AllHardware
	}
	if req.TrustsBMC() {
		depth = observe.Certificate
	}
	switch {
	case !known:
		return 0, fmt.Errorf("rackhand doesn't know what to observe for %q", req.Verb)
	case !req.Offline:
		return depth | observe.ForKeys(inv.LiveKeys(req.Select)), nil
	}
	for _, key := range inv.LiveKeys(req.Select) {
		if key != "state" && key != "outdated" { // the records tell those
			return 0, fmt.Errorf("-l %s has to ask the nodes, so it can't go with --offline", key)
		}
	}
	return 0, nil
}

// Plan observes what the request concerns, checks what its steps will use, and plans it. It changes nothing.
func (l *Loop) Plan(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	req.Reason = l.sanitize(req.Reason) // plans are printed and saved
	if req.Verb == plan.Note {
		req.Operand = l.sanitize(req.Operand)
	}
	req, err := settleClusterRequest(l.Inventory, req)
	if err != nil {
		return nil, &BadRequest{err}
	}
	req.CommandLine = command.Line(req)
	scope, err := plan.Scope(l.Inventory, req)
	if err != nil {
		return nil, &BadRequest{err}
	}
	if req.Unattended == nil && !req.Offline {
		l.resetAuth(req.Verb, scope)
	}
	cfg, err := l.plan(ctx, req, scope, nil)
	if err == nil && req.Unattended == nil && !req.Offline {
		cfg.Plan.Diffs = diffUploads(ctx, cfg)
		if writesFindings(req) {
			previewFindings(cfg)
		}
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return cfg.Plan, nil
}

// resetAuth gives rejected logins one more try, since an operator has asked for something.
func (l *Loop) resetAuth(verb plan.Verb, nodes []*inventory.Node) {
	l.Drivers.Link.ResetAuth()
	for _, n := range nodes {
		switch {
		case n.BMC == nil:
		case verb == plan.BMCPassword: // polling with a password that the BMC has yet to get would only fail again
			l.Observer.ResetAccount(n)
		default:
			l.Drivers.BMC(n).ResetAuth()
		}
		if n.Address != "" {
			l.Drivers.SSH.Host(n).ResetAuth()
		}
	}
}

// plan observes the nodes of the scope, and returns the plan with what it was made from.
// The locks in held are the caller's, and so refuse nothing.
func (l *Loop) plan(
	ctx context.Context, req plan.Request, scope []*inventory.Node, held []store.Key,
) (cfg execute.Config, err error) {
	depth, err := depthFor(l.Inventory, req)
	if err != nil {
		return cfg, &BadRequest{err}
	}
	observed := scope
	if req.Offline {
		observed, depth = nil, observe.Files
	}
	snap, err := l.Observer.Observe(ctx, observed, depth, held...)
	if err != nil {
		return cfg, err
	}
	cfg = execute.Config{
		Inventory: l.Inventory, Snapshot: snap, Files: l.Observer.Files(), Store: l.Store, Observer: l.Observer,
		Drivers: l.Drivers, Parallel: l.Parallel, RollingName: req.RollingName(),
	}
	if req.Verb.TakesCluster() {
		if cfg.Snapshot, err = l.examineCluster(ctx, cfg, req, scope, held); err != nil {
			return cfg, err
		}
		snap = cfg.Snapshot
	}
	if depth&(observe.Preflight|observe.Files) != 0 {
		sumFiles(cfg, req, scope)
	}
	cfg.Plan, err = plan.Make(l.Inventory, snap, req)
	// Preflight notes in the snapshot what the steps lack, so that a second plan refuses their nodes.
	if err == nil && !req.Offline && !execute.Preflight(ctx, cfg, req.Verb.Builds()) {
		cfg.Plan, err = plan.Make(l.Inventory, snap, req)
	}
	if ctx.Err() != nil {
		return cfg, ctx.Err()
	}
	if err != nil {
		return cfg, &BadRequest{err}
	}
	for i := range cfg.Plan.Steps {
		cfg.Plan.Steps[i].Summary = l.Inventory.Redact(cfg.Plan.Steps[i].Summary)
	}
	return cfg, nil
}

// sumFiles notes in the snapshot the checksums of the steps that the request may run.
func sumFiles(cfg execute.Config, req plan.Request, scope []*inventory.Node) {
	for _, n := range scope {
		seen := cfg.Snapshot.Node(n.Name)
		add := func(key, sum string) {
			if seen.Seen.Sums == nil && sum != "" {
				seen.Seen.Sums = map[string]string{}
			}
			if sum != "" {
				seen.Seen.Sums[key] = sum
			}
		}
		var lists [][]inventory.Step
		if n.Workflow != nil {
			lists = append(lists, n.Workflow.Teardown)
		}
		if n.Workflow != nil && req.Verb.Builds() {
			lists = append(lists, n.Workflow.Provision)
		}
		if c := n.Cluster; c != nil && c.Create != nil {
			add(plan.CreateConfigKey, cfg.Files.CreateConfigSum(c))
			if n.Member.Role != inventory.Worker {
				lists = append(lists, c.Create.Then)
			}
		}
		if task := cfg.Inventory.Tasks[req.Operand]; task != nil && req.Verb == plan.Run {
			lists = append(lists, task.Steps)
		} else if task := cfg.Inventory.Tasks[seen.Record.Task.Name]; task != nil && seen.Record.Task.Unclosed() {
			lists = append(lists, task.Steps)
		}
		for _, steps := range lists {
			for _, def := range steps {
				add(def.Key, cfg.Files.Sum(def, n))
			}
		}
		// The snapshot's own may be from before an edit, and the run must go by the files that it uploads.
		if seen.Want.Configure = cfg.Files.Configure(n); seen.Want.Configure != nil {
			for _, s := range seen.Want.Configure.Steps {
				add(s.Key, s.Sum)
			}
		}
	}
}
