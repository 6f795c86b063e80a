package execute

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/content"
)

// upload is the workflow step upload.
type upload struct{ workflowStep }

func (k upload) preflight(context.Context) error {
	file, err := k.files.Upload(k.def, k.node, nil)
	if err != nil {
		return err
	}
	return file.Close()
}

func (k upload) check(ctx context.Context) error { return checkMayChange(ctx, k.step) }

func (k upload) attempt(ctx context.Context, _ string) error {
	u, secret := k.def.Upload, content.HasSecrets(k.def)
	file, err := k.files.Upload(k.def, k.node, k.secrets)
	if err != nil {
		return err
	}
	defer file.Close()
	if secret && !slices.Contains(k.record.get().SecretFiles, u.To) {
		if err := k.save(func(r *fleet.Record) { r.SecretFiles = append(r.SecretFiles, u.To) }); err != nil {
			return err
		}
	}
	err = k.timed(ctx, func(ctx context.Context) error { return k.host().UploadAs(ctx, u.Owner, u.To, u.Mode, file) })
	if err == nil && !secret && !k.Binding.InMemory {
		k.record.update(func(r *fleet.Record) {
			r.SecretFiles = slices.DeleteFunc(r.SecretFiles, func(path string) bool { return path == u.To })
		})
	}
	return err
}
