package disk

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/process"
)

func cachePath(image *inventory.Image) (string, error) {
	if sum, err := hex.DecodeString(image.SHA256); err != nil || len(sum) != sha256.Size {
		return "", errors.New("a URL needs its sha256 in the inventory")
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to download to: %w", err)
	}
	return filepath.Join(dir, "rackhand", "images", image.SHA256), nil
}

// probeURL looks at the start of a URL, unless it is downloaded already. One answer serves all the nodes of a plan.
func (m *Images) probeURL(ctx context.Context, image *inventory.Image) error {
	file, err := cachePath(image)
	if err != nil {
		return err
	}
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	s := m.source(image)
	if err := take(ctx, s.asking); err != nil {
		return err
	}
	defer func() { <-s.asking }()
	if time.Since(s.asked) < 2*time.Second {
		return s.answer
	}
	err = m.get(ctx, image, min(m.stall, 15*time.Second), func(body io.Reader, _ int64) error {
		start, err := io.ReadAll(io.LimitReader(body, 512))
		if err != nil {
			return err
		}
		return checkStart(start, path.Base(display(image)))
	})
	if ctx.Err() == nil {
		s.asked, s.answer = time.Now(), err
	}
	return err
}

func (m *Images) fetch(ctx context.Context, s *source, image *inventory.Image, say func(string)) (*Image, error) {
	file, err := cachePath(image)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(file + ".lock") // against other processes
	if err := process.Lock(ctx, lock); err != nil {
		return nil, err
	}
	defer lock.Close()
	img, err := s.verified(ctx, file, image.SHA256, say)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errSum) {
		return img, err
	}
	if err := m.download(ctx, image, file, say); err != nil {
		return nil, err
	}
	return s.verified(ctx, file, image.SHA256, say)
}

func (m *Images) download(ctx context.Context, image *inventory.Image, file string, say func(string)) error {
	part, err := os.Create(file + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	sum := sha256.New()
	say("downloading " + display(image))
	err = m.get(ctx, image, m.stall, func(body io.Reader, total int64) error {
		done, said := int64(0), time.Now()
		_, err := io.Copy(io.MultiWriter(part, sum), progressReader{body, func(n int) {
			done += int64(n)
			if time.Since(said) > 5*time.Second {
				text := "downloaded " + fleet.Bytes(done)
				if total > 0 {
					text += " of " + fleet.Bytes(total)
				}
				said = time.Now()
				say(text)
			}
		}})
		return err
	})
	if closeErr := part.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != image.SHA256 {
		return wrongSum(got, image.SHA256)
	}
	return os.Rename(part.Name(), file)
}

// get hands the body to use. It gives up when the server has sent nothing for as long as patience.
func (m *Images) get(
	ctx context.Context, image *inventory.Image, patience time.Duration, use func(body io.Reader, size int64) error,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %s", patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, image.Source, nil)
	if err != nil {
		return errors.New("it is not a valid URL")
	}
	response, err := m.client.Do(request)
	if err != nil {
		return transferFault(err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		kind := fault.Permanent
		if code >= 500 || code == http.StatusTooManyRequests {
			kind = fault.Transient
		}
		return fault.Errorf(kind, "the server answered %d %s; check the URL", code, http.StatusText(code))
	}
	return use(progressReader{transfer{response.Body}, func(int) { silence.Reset(patience) }}, response.ContentLength)
}

func transferFault(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // without the URL's query
	}
	kind := fault.Transient
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		kind = fault.Permanent
	}
	return fault.Errorf(kind, "download failed: %w", err)
}

// transfer marks a body's errors as the network's, unlike those of the file that it is copied to.
type transfer struct{ r io.Reader }

func (t transfer) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = transferFault(err)
	}
	return n, err
}

// progressReader is a reader that tells how much each read got.
type progressReader struct {
	r    io.Reader
	tell func(n int)
}

func (w progressReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.tell(n)
	return n, err
}
