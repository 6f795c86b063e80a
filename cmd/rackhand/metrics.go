package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/metrics"
	"github.com/rackhand/rackhand/inventory"
)

func metricsCommand(a *app) *cobra.Command {
	var out, listen string
	cmd := &cobra.Command{
		Use:   "metrics",
		Short: "Print or serve metrics for Prometheus",
		Long: `Print or serve metrics for Prometheus: states, quorum, drift, sensors, alerts,
certificates and the age of each reading. It changes nothing.`,
		Example: `  rackhand metrics
  rackhand metrics --out /var/lib/prometheus/node-exporter/rackhand.prom
  rackhand metrics --listen 9731`,
		Args: noNodes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.options.ReadOnly, a.options.RememberRejections = true, true
			switch serves := cmd.Flags().Changed("listen"); {
			case serves && out != "":
				return usagef("--out writes the metrics once, so it can't go with --listen")
			case serves:
				return serveMetrics(cmd.Context(), a, listen)
			}
			return writeMetrics(cmd.Context(), a, out)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "replace `FILE` with the metrics, in one step")
	cmd.Flags().StringVar(&listen, "listen", "",
		"keep polling, and serve /metrics at `ADDRESS`: HOST:PORT, or a port on loopback")
	return cmd
}

func writeMetrics(ctx context.Context, a *app, out string) (err error) {
	var file metrics.File
	if out != "" {
		if file, err = metrics.CheckFile(out); err != nil {
			return usagef("--out: %w", err)
		}
	}
	if err := a.open(); err != nil {
		return err
	}
	snap, _, err := a.engine.StatusWithHardware(ctx, inventory.Selector{All: true}, true)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	reading := metrics.Reading{Inventory: a.engine.Inventory(), Snapshot: snap}
	if out == "" {
		_ = metrics.Write(a.out, reading, time.Now()) // the stream keeps its failure, which run reports
		return nil
	}
	if err := file.Replace(reading); err != nil {
		a.err.Printf("rackhand: %s was not replaced: %v\n", out, err)
		return exitFailed
	}
	return nil
}

func serveMetrics(ctx context.Context, a *app, address string) error {
	listener, err := metrics.Listen(address)
	if err != nil {
		return usagef("--listen: %w", err)
	}
	defer listener.Close()
	if err := a.open(); err != nil {
		return err
	}
	tuneForWatching()
	notice := func(text string) { a.spool.Add(a.err, "rackhand: "+text+"\n") }
	poller := metrics.NewPoller(a.engine.Inventory(), notice)
	ctx, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() { poller.Run(ctx, a.engine) })
	notice("serving http://" + listener.Addr().String() + "/metrics; Ctrl-C ends it")
	return metrics.Serve(ctx, listener, poller.Latest)
}
