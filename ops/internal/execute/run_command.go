package execute

import "context"

// runCommand is the workflow step run.
type runCommand struct{ workflowStep }

func (k runCommand) check(ctx context.Context) error { return checkIfJustWithdrawn(ctx, k.step) }

// attempt goes on even if the store fails, since the node keeps the command's outcome for the next run to collect.
func (k runCommand) attempt(_ context.Context, id string) error {
	return k.timed(k.interrupted, func(ctx context.Context) error {
		return k.host().RunOnce(ctx, id, k.command(k.def.Run, nil))
	})
}
