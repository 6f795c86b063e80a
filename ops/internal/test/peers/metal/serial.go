//go:build metal

package metal

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

// serialPort returns an address at which the BMC gets what QEMU writes to the serial port. The
// connection outlasts each run of QEMU, as a wire would.
func (m *Machine) serialPort() string {
	t := m.network.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	console, err := os.OpenFile(m.path("console"), os.O_RDONLY|os.O_CREATE, 0o600)
	require.NoError(t, err)
	var copier sync.WaitGroup
	copier.Go(func() {
		port, err := listener.Accept()
		if err != nil {
			return
		}
		defer port.Close()
		for ; err == nil && t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			_, err = io.Copy(port, console)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		copier.Wait()
		console.Close()
	})
	return listener.Addr().String()
}
