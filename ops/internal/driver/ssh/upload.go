package ssh

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

var uploadScript = lazyScript("upload")

// Upload streams r to a file, which is replaced only once all of it has arrived. Missing folders are made.
// A relative path starts at the login's home.
func (h *Host) Upload(ctx context.Context, to string, mode fs.FileMode, r io.Reader) error {
	return h.UploadAs(ctx, "", to, mode, r)
}

// UploadAs is Upload for a file with another owner, given as chown takes it.
func (h *Host) UploadAs(ctx context.Context, owner, to string, mode fs.FileMode, r io.Reader) error {
	if to == "" || to == "~" || strings.HasSuffix(to, "/") || strings.ContainsRune(to, 0) {
		return fmt.Errorf("upload to %q: not the name of a file", to)
	}
	path := to
	if !strings.HasPrefix(path, "/") {
		path = "./" + strings.TrimPrefix(path, "~/")
	}
	seal := rand.Text()
	req := request{
		body:  assign("rh_to", path, "rh_seal", seal, "rh_mode", octal(mode), "rh_owner", owner) + uploadScript(),
		stdin: io.MultiReader(r, strings.NewReader(seal)),
	}
	// There is nothing to kill: with its input cut short, the script cleans up and ends.
	if _, err := h.capture(ctx, req); err != nil {
		return fmt.Errorf("upload to %s: %w", to, err)
	}
	return nil
}

// octal takes the special bits either as Go writes them or as chmod does.
func octal(mode fs.FileMode) string {
	bits := uint32(mode & 0o7777)
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%04o", bits)
}
