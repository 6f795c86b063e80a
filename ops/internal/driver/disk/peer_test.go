//go:build peers && linux

package disk

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

func tool(t *testing.T, input string, args ...string) string {
	t.Helper()
	_, err := exec.LookPath(args[0])
	require.NoError(t, err,
		"apt-get install fdisk gdisk mtools dosfstools e2fsprogs util-linux busybox zstd xz-utils qemu-utils mdadm")
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", args, out)
	return string(out)
}

// shellHost runs the scripts in a real shell, with /dev, /sys and /run moved into a folder and a file as the only disk.
type shellHost struct {
	root, file, path string
	udevadm          string // the program that stands in for it
	shell            []string
	disk             fleet.Disk
}

func newShellHost(t *testing.T, sector int, shell ...string) *shellHost {
	h := &shellHost{root: t.TempDir(), shell: shell, path: t.TempDir(), udevadm: "true"}
	h.file = h.root + "/dev/file0"
	for name, content := range map[string]string{
		"dev/file0": "", "sys/block/file0/size": "131072\n", "sys/block/file0/queue/logical_block_size": fmt.Sprintln(sector),
		"sys/block/file0/device/vpd_pg80": "\x00\x80\x00\x24  SER 1\x00", "sys/block/file0/dev": "8:0\n",
		"run/udev/data/b8:0": "S:x\nE:ID_MODEL_ENC=A\\x20B\n", "mountinfo": "1 1 0:2 / / rw - rootfs rootfs rw\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(h.root+"/"+name), 0o755))
		require.NoError(t, os.WriteFile(h.root+"/"+name, []byte(content), 0o600))
	}
	require.NoError(t, os.Truncate(h.file, 64*mib))
	tool(t, "", append(shell, "-c", ":")...)
	if shell[0] != "busybox" {
		h.path = "/usr/bin:/bin"
	} else {
		tool(t, "", "busybox", "--install", "-s", h.path)
	}
	disks, err := List(t.Context(), h)
	require.NoError(t, err)
	require.Equal(t, []fleet.Disk{{Device: "/dev/file0", Serial: "SER 1", Model: "A B", Size: 64 * mib}}, disks)
	h.disk = disks[0]
	return h
}

func (h *shellHost) Node() *inventory.Node { return &inventory.Node{Address: "127.0.0.1"} }

func (h *shellHost) run(ctx context.Context, c ssh.Command) (string, error) {
	script := strings.NewReplacer("=/dev/$", "="+h.root+"/dev/$", "/dev/disk", h.root+"/dev/disk",
		"/sys/block", h.root+"/sys/block",
		"/run/", h.root+"/run/", "[ -b ", "[ -f ", "udevadm", h.udevadm, "blockdev", "true",
		"/proc/self/mountinfo", h.root+"/mountinfo", "/proc/swaps", h.root+"/swaps").Replace(c.Script)
	cmd := exec.CommandContext(ctx, h.shell[0], slices.Concat(h.shell[1:], []string{"-c", script})...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = &stdout, &stderr, []string{
		"PATH=" + h.path,
	}, &syscall.SysProcAttr{Setsid: true}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if c.Stdin != nil {
		in, err := cmd.StdinPipe()
		if err != nil {
			return "", err
		}
		go func() {
			_, _ = io.Copy(in, c.Stdin)
			in.Close()
		}()
	}
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return stdout.String(), nil
}

func (h *shellHost) Run(ctx context.Context, c ssh.Command) error {
	_, err := h.run(ctx, c)
	return err
}

func (h *shellHost) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return h.run(ctx, ssh.Command{Script: script, Env: env})
}

func (h *shellHost) checkSeed(t *testing.T, seed Seed) {
	volume := save(t, loadPart(t, h.file, 61*mib, 2*mib))
	found := tool(t, "", "blkid", "-p", volume)
	assert.Contains(t, found, ` LABEL="CIDATA"`)
	assert.Contains(t, found, `TYPE="vfat"`)
	tool(t, "", "fsck.fat", "-n", volume)
	for _, f := range seed.files() {
		assert.Equal(t, string(f.content), tool(t, "", "mtype", "-i", volume, "::"+f.name))
	}
}

func TestPeerToolsAcceptWhatIsWritten(t *testing.T) {
	seed := seedFor(t, &inventory.Node{Name: "cp1"}, slices.Repeat([]string{someKey}, 100)...) // several clusters
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		for _, c := range []struct{ label, packer string }{{"gpt", "zstd"}, {"dos", "xz"}, {"gpt", "gzip"}, {"dos", "cat"}} {
			t.Run(shell[0]+"/"+c.label+"/"+c.packer, func(t *testing.T) {
				t.Parallel()
				h, file := newShellHost(t, 512, shell...), save(t, body(8*mib))
				tool(t, "label: "+c.label+"\n,1MiB\n,4MiB\n", "sfdisk", file)
				image := load(t, file)
				require.NoError(t,
					Write(t.Context(), h, openImage(t, []byte(tool(t, string(image), c.packer))), h.disk, seed, Hooks{}))

				assert.True(t, bytes.Equal(image[mib:7*mib], loadPart(t, h.file, mib, 6*mib)))
				report := tool(t, "", "sfdisk", "--verify", h.file)
				assert.Contains(t, report, "No errors detected")
				assert.NotRegexp(t, "mismatch|corrupt|not on the end", report)
				if c.label == "gpt" {
					assert.Contains(t, tool(t, "", "sgdisk", "--verify", h.file), "No problems found")
				}
				h.checkSeed(t, seed)
				tool(t, ",+\n", "sfdisk", "-N", "2", h.file)
				assert.Regexp(t, `2 : start= +4096, size= +120832,.*\n.*3 : start= +124928, size= +4096,`,
					tool(t, "", "sfdisk", "--dump", h.file))

				require.NoError(t, Wipe(t.Context(), h, h.disk))
				assert.Empty(t, tool(t, "", "wipefs", "--no-act", h.file))
				assert.True(t, isZero(loadPart(t, h.file, 56*mib, 8*mib)))
			})
		}
		h := newShellHost(t, 512, shell...)
		takeOver(t, h, h.disk, h.file, seed)
	}
}

func TestPeerLargeSectors(t *testing.T) {
	h, file, seed := newShellHost(t, 4096, "dash"), save(t, body(8*mib)), seedFor(t, &inventory.Node{Name: "cp1"})
	tool(t, "g\nn\n\n\n+4M\nw\n", "fdisk", "-b", "4096", file)
	require.NoError(t, Write(t.Context(), h, openImage(t, load(t, file)), h.disk, seed, Hooks{}))
	report := tool(t, "v\np\nq\n", "fdisk", "-b", "4096", h.file)
	assert.Contains(t, report, "No errors detected")
	assert.NotRegexp(t, "mismatch|corrupt|not on the end", report)
	assert.Regexp(t, `15616 +16127 +512 +2M`, report)
	h.checkSeed(t, seed)
}

func TestPeerDiskInUseIsRefused(t *testing.T) {
	h := newShellHost(t, 512, "dash")
	require.NoError(t, os.MkdirAll(h.root+"/sys/block/file0/file0p1/holders/md127", 0o755))
	assert.ErrorContains(t, Wipe(t.Context(), h, h.disk), "/dev/file0p1 is in use by md127")
}

func TestPeerAMountedDiskIsRefused(t *testing.T) {
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		for _, c := range []struct{ file, line string }{
			{"mountinfo", "22 1 8:0 / / rw - ext4 /dev/root rw"},
			{"mountinfo", "22 1 0:31 / /mnt rw - btrfs /dev/file0 rw"},
			{"swaps", "/dev/file0      partition\t1024\t0\t-2"},
		} {
			h := newShellHost(t, 512, shell...)
			require.NoError(t, os.WriteFile(h.root+"/"+c.file, []byte(c.line+"\n"), 0o600))
			assert.ErrorContains(t, Wipe(t.Context(), h, h.disk), "/dev/file0 is mounted", c.line)
		}
		h := newShellHost(t, 512, shell...)
		require.NoError(t, os.WriteFile(h.root+"/mountinfo", []byte("22 1 0:28 / /sys/fs/bpf rw - bpf none rw\n"), 0o600))
		assert.NoError(t, Wipe(t.Context(), h, h.disk), "a mount that has no device is not of this disk")
		require.NoError(t, os.Remove(h.root+"/mountinfo"))
		assert.ErrorContains(t, Wipe(t.Context(), h, h.disk), "cannot tell whether")
	}
}

func TestPeerDisksAreNotListedWhileUdevIsBusy(t *testing.T) {
	h := newShellHost(t, 512, "dash")
	h.udevadm = "false"
	_, err := List(t.Context(), h)
	require.NoError(t, err, "a udev that isn't running has nothing to wait for")
	require.NoError(t, os.WriteFile(h.root+"/run/udev/queue", nil, 0o600))
	_, err = List(t.Context(), h)
	assert.ErrorContains(t, err, "udev is still finding devices")
}

func TestPeerWhatToolsPutOnAnUnfinishedWriteIsNotOurs(t *testing.T) {
	file, seed := save(t, make([]byte, 16*mib)), seedFor(t, &inventory.Node{Name: "cp1"})
	tool(t, "label: gpt\n8MiB,4MiB\n", "sfdisk", file)
	tool(t, "", "mkfs.ext4", "-qF", "-E", "nodiscard,offset=8388608", file, "4M")
	img := openImage(t, load(t, file))
	commands := map[string]string{
		"a table":              `echo 'label: gpt' | sfdisk "$0"`,
		"ext4":                 `mkfs.ext4 -qF "$0"`,
		"FAT":                  `mkfs.fat -I "$0"`,
		"swap":                 `mkswap "$0"`,
		"ext4 with no table":   `mkfs.ext4 -qF -E nodiscard,offset=33554432 "$0" 4M`,
		"a file in our system": `debugfs -w -R 'mkdir precious' "$0?offset=8388608"`,
	}
	for _, shell := range [][]string{{"dash"}, {"busybox", "sh"}} {
		for _, whole := range []bool{false, true} {
			t.Run(fmt.Sprint(shell[0], "/whole=", whole), func(t *testing.T) {
				t.Parallel()
				// It is cut once the file system is there, before the image's last piece.
				sent := img.pieces[0].FrameSize + 7
				if shell[0] == "busybox" { // which has no zstd
					sent = img.pieces[0].Size + 777
				}
				if whole {
					sent = 100 * mib
				}
				h := newShellHost(t, 512, shell...)
				var proof string
				err := Write(t.Context(), dying{h, &io.LimitedReader{N: sent}}, img, h.disk, seed, keep(&proof))
				require.Equal(t, whole, err == nil, "%v", err)
				own, err := HoldsOnly(t.Context(), h, h.disk, img, proof)
				require.NoError(t, err)
				require.True(t, own)

				written := h.root + "/written"
				tool(t, "", "cp", h.file, written)
				for name, command := range commands {
					tool(t, "", "sh", "-c", `cp "$1" "$0" && `+command, h.file, written)
					own, err = HoldsOnly(t.Context(), h, h.disk, img, proof)
					require.NoError(t, err)
					assert.False(t, own, name)
				}
			})
		}
	}
}
