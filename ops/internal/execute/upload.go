package execute

import "context"

// upload is the workflow step upload.
type upload struct{ workflowStep }

func (k upload) preflight(context.Context) error {
	content, err := k.def.Upload.Open(k.node)
	if err != nil {
		return err
	}
	return content.Close()
}

func (k upload) check(ctx context.Context) error { return checkIfJustWithdrawn(ctx, k.step) }

func (k upload) attempt(ctx context.Context, _ string) error {
	u := k.def.Upload
	content, err := u.Open(k.node)
	if err != nil {
		return err
	}
	defer content.Close()
	return k.timed(ctx, func(ctx context.Context) error { return k.host().Upload(ctx, u.To, u.Mode, content) })
}
