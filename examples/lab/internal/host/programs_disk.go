package host

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func init() {
	maps.Copy(programs, map[string]program{
		"dd":         dd,
		"blkdiscard": withFlags("zfo:l:", 1, blkdiscard),
		"readlink":   withFlags("", 1, readlink),
		"gzip":       decompressor(func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }),
		"xz":         decompressor(func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }),
		// Without concurrency, the decoder has nothing to close.
		"zstd": decompressor(func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		}),
	})
}

func readlink(c *call, _ flags, names []string) error {
	target, err := c.system.hardware.ReadLink(absolute(c.dir, names[0])[1:])
	if err != nil {
		return exit(1)
	}
	return c.println(target)
}

// blkdiscard only zeroes. What a discarded range reads as is up to the drive, so nothing may count on it.
func blkdiscard(c *call, f flags, names []string) error {
	first, inMiB := strings.CutSuffix(f['o'], "MiB")
	count, alsoInMiB := strings.CutSuffix(f['l'], "MiB")
	if !f.has("z") || !inMiB || !alsoInMiB {
		return errors.New("the lab needs -z, and -o and -l in MiB")
	}
	return dd(c, []string{"if=/dev/zero", "of=" + names[0], "bs=1M", "seek=" + first, "count=" + count, "conv=notrunc"})
}

func decompressor(open func(io.Reader) (io.Reader, error)) program {
	return withFlags("dcq", 0, func(c *call, f flags, names []string) error {
		if !f.has("d") || len(names) > 0 && !f.has("c") {
			return errors.New("the lab only decompresses, to standard output")
		}
		return c.inputs(names, func(_ string, r io.Reader) error {
			plain, err := open(bufio.NewReader(r))
			if err == nil {
				_, err = io.Copy(c.stdout, plain)
			}
			return err
		})
	})
}

func dd(c *call, args []string) error {
	operands := map[string]string{"if": "-", "of": "/dev/stdout", "conv": "", "status": "", "iflag": "", "oflag": ""}
	numbers := map[string]int64{"bs": 512, "seek": 0, "skip": 0, "count": -1}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		if _, ok := operands[name]; ok && !strings.HasSuffix(value, "_bytes") {
			operands[name] = value
			continue
		}
		digits := strings.TrimRight(value, "kKMG")
		n, err := strconv.ParseUint(digits, 10, 40)
		if _, ok := numbers[name]; !ok || err != nil {
			return fmt.Errorf("the lab has no operand %s", arg)
		}
		numbers[name] = int64(n) << map[string]int{"k": 10, "K": 10, "M": 20, "G": 30}[value[len(digits):]]
	}
	out, err := c.open(operands["of"], os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	defer out.Close()
	offset := numbers["seek"] * numbers["bs"]
	if seeker, ok := out.(io.Seeker); ok {
		_, err = seeker.Seek(offset, io.SeekStart)
	}
	if file, ok := out.(*os.File); ok && err == nil && !strings.Contains(operands["conv"], "notrunc") {
		err = file.Truncate(offset)
	}
	if err != nil {
		return pathError(operands["of"], err)
	}
	var w io.Writer = out
	if operands["status"] == "progress" {
		w = &meter{w: out, report: c.stderr}
	}
	return c.inputs([]string{operands["if"]}, func(_ string, r io.Reader) error {
		if err := skip(r, numbers["skip"]*numbers["bs"]); err != nil {
			return pathError(operands["if"], err)
		}
		if numbers["count"] >= 0 {
			r = io.LimitReader(r, numbers["count"]*numbers["bs"])
		}
		_, err := io.Copy(w, r)
		return err
	})
}

func skip(r io.Reader, n int64) error {
	if m, ok := r.(processReader); ok {
		if seeker, ok := m.r.(io.Seeker); ok {
			if _, err := seeker.Seek(n, io.SeekCurrent); err == nil {
				return nil
			}
		}
	}
	_, err := io.Copy(io.Discard, io.LimitReader(r, n))
	return err
}

// meter is dd's status=progress.
type meter struct {
	w, report io.Writer
	done      int
	last      time.Time
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.w.Write(p)
	m.done += n
	if err == nil && time.Since(m.last) > 200*time.Millisecond {
		m.last = time.Now()
		fmt.Fprintf(m.report, "%d bytes copied\n", m.done)
	}
	return n, err
}
