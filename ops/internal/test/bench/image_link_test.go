//go:build peers && bench

package bench

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const jumpEndpoint = "192.0.2.1:2300"

// startSlowLink returns a port on loopback whose connections come to jumpEndpoint from a new network namespace,
// over a link of 100 Mbit/s each way. The function gives the bytes that have crossed it, both ways and with headers.
func startSlowLink(b *testing.B) (port int, crossed func() int64) {
	cards, err := net.Interfaces()
	require.NoError(b, err)
	for _, card := range cards {
		require.True(b, card.Name == "lo" || card.Flags&net.FlagUp == 0, "run it by make bench, in a namespace of its own")
	}
	entrance, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { entrance.Close() })
	thread, ready := make(chan int), make(chan struct{})
	go func() {
		runtime.LockOSThread() // for good, so that the thread and its namespace end with this goroutine
		if syscall.Unshare(syscall.CLONE_NEWNET) != nil {
			close(thread)
			return
		}
		thread <- syscall.Gettid()
		<-ready
		forwardToJump(entrance)
	}()
	defer close(ready)
	tid := <-thread
	require.NotZero(b, tid, "no network namespace could be made")
	const up = `ip address add $1/24 dev $0; ip link set $0 up
		tc qdisc add dev $0 root tbf rate 100mbit burst 256k latency 50ms`
	shell(b, `ip link add rack type veth peer name laptop netns "$1"
		sh -ec "$2" rack 192.0.2.1; nsenter --net="/proc/$1/ns/net" sh -ec "$2" laptop 192.0.2.2`, strconv.Itoa(tid), up)
	b.Cleanup(func() { shell(b, "ip link delete rack") })
	return entrance.Addr().(*net.TCPAddr).Port, func() int64 {
		var in, out int64
		_, err := fmt.Sscan(shell(b, `awk '$1 == "rack:" { print $2, $10 }' /proc/net/dev`), &in, &out)
		require.NoError(b, err)
		return in + out
	}
}

// forwardToJump dials from the caller's thread.
func forwardToJump(entrance net.Listener) {
	pump := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from) // either side learns of an error by the close
	}
	for {
		near, err := entrance.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", jumpEndpoint)
		if err != nil {
			near.Close()
			continue
		}
		go pump(near, far)
		go pump(far, near)
	}
}

// BenchmarkImageLink writes the image to one node and to eight, through OpenSSH as a jump host at the end of the link.
func BenchmarkImageLink(b *testing.B) {
	needs(b, "tc", "nsenter")
	packed, raw := debianImage(b)
	image := withSum(b, packed)
	openImage(b, disk.NewImages(&dial.Direct{}), image)

	port, crossed := startSlowLink(b)
	host := sshd.New(b, sshd.Config{
		Port: 2301, Options: []string{"DisableForwarding no", "ListenAddress " + jumpEndpoint},
	})
	host.Start()
	relay := host.Home() + "/rackhand"
	shell(b, `cp "$1" "$2"`, rackhand(), relay)
	known := write(b, b.TempDir()+"/known_hosts",
		fmt.Sprintf("[127.0.0.1]:%d %s", port, gossh.MarshalAuthorizedKey(host.HostKey())))
	r := newImageRig(b, 8, raw, fmt.Sprintf(
		"jump: {address: 127.0.0.1, port: %d, user: %s, key: %s, known_hosts: %s, relay: %s}\n",
		port, sshd.User, host.KeyFile(), known, relay))

	most := map[int]int64{}
	side := func(count int) func() cost {
		return func() cost {
			before, link := crossed(), jump.New(r.inv.Jump)
			defer link.Close()
			images := disk.NewImages(link)
			defer images.Close()
			images.ShareBy(link.Share, 8069, 8084)
			checked, check := openImage(b, images, image)
			r.dialer = link
			c := r.side(count, true, func(h loopHost) error { return r.writeImage(h, checked) })()
			most[count] = max(most[count], crossed()-before)
			return cost{wall: c.wall + check}
		}
	}
	costs := alternate(min(*rounds, 3), side(8), side(1))
	compare("write_image to 8 nodes behind 100 Mbit/s", costs[0].wall, "to one", costs[1].wall, 2)
	ratio := float64(most[8]) / float64(most[1])
	fmt.Fprintf(&table, "  bytes on that link\t%d MB\tto one\t%d MB\t%.2f\t1.2\t%s\n",
		most[8]/1e6, most[1]/1e6, ratio, verdict(ratio <= 1.2))
}
