package kubernetes

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// These leave the files that kubeadm init has written by the time of that phase.
const (
	untilPreflight = "true"
	untilKubelet   = `cd "$KUBE_DATA_DIR"; touch pki/ca.crt; echo 'client-certificate-data: eA==' >kubelet.conf`
	untilAddons    = `cd "$KUBE_DATA_DIR"; touch pki/ca.crt
echo 'client-certificate: /var/lib/kubelet/pki/kubelet-client-current.pem' >kubelet.conf`
)

// afterInit runs the real init script with that in kubeadm's place, and then byHand. It returns what inspect sees.
func afterInit(t *testing.T, kubeadm, byHand string) string {
	dir := t.TempDir()
	sh := func(script string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Env = append(os.Environ(), "KUBE_DATA_DIR="+dir, "KUBE_CREATION=t1")
		return cmd.Output()
	}
	_, _ = sh("sync() { :; }\nkubeadm() (\n" + kubeadm + "\n)\n" + initScript) // most of them fail
	require.DirExists(t, filepath.Join(dir, "pki"))
	out, err := sh(byHand + "\n" + inspectScript)
	require.NoError(t, err)
	return string(out)
}

func TestAnUnfinishedCreationThatSomebodyMayUseIsNotReset(t *testing.T) {
	const (
		fails, isCutOff = "; exit 1", "; kill -KILL $$"
		alone, joined   = `{"metadata": {"name": "cp1"}}`, `{"metadata": {"name": "w9"}}`
		down            = ""
	)
	for _, c := range []struct {
		name, kubeadm, byHand, nodes string
		login, stop                  bool
		refusal                      string
	}{
		{name: "preflight fails, then by hand", kubeadm: untilPreflight + fails, byHand: untilAddons, nodes: alone,
			refusal: "rackhand did not begin"},
		{name: "cut off, then by hand", kubeadm: untilPreflight + isCutOff, byHand: untilAddons, nodes: alone,
			refusal: "has made a working cluster"},
		{name: "finished by hand, and just powered on", kubeadm: untilKubelet + fails, byHand: untilAddons, nodes: down,
			refusal: "has made a working cluster"},
		{name: "fails late, and just powered on", kubeadm: untilAddons + fails, nodes: down, refusal: "cannot tell"},
		{name: "its login was copied", kubeadm: untilAddons + fails, nodes: alone, login: true,
			refusal: "admin.conf exists"},
		{name: "fails late", kubeadm: untilAddons + fails, nodes: alone},
		{name: "fails early", kubeadm: untilKubelet + fails, nodes: down},
		{name: "cut off early", kubeadm: untilKubelet + isCutOff, nodes: down},

		{name: "leaves with a member", stop: true, kubeadm: untilAddons, nodes: joined, refusal: "cluster with w9"},
		{name: "leaves just powered on", stop: true, kubeadm: untilAddons, nodes: down, refusal: "cannot tell"},
		{name: "leaves what was made by hand", stop: true, kubeadm: untilPreflight + isCutOff, byHand: untilAddons,
			nodes: alone, refusal: "has made a working cluster"},
		{name: "leaves alone", stop: true, kubeadm: untilAddons, nodes: alone, login: true},
		{name: "leaves after an early failure", stop: true, kubeadm: untilKubelet + fails, nodes: down},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := quietTLSServer(t, func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, `{"items": [`+c.nodes+`]}`)
			})
			var ran []string
			node := nodeHolding(afterInit(t, c.kubeadm, c.byHand), adminConf(t, s), &ran)
			_, port, _ := net.SplitHostPort(s.Listener.Addr().String())
			node.Config = []byte("{apiVersion: x, kind: InitConfiguration, localAPIEndpoint: {bindPort: " + port + "}}")
			d := creatingDriver(t, s.Listener.Addr().String())
			if c.nodes == down {
				d.dialer = refusingDialer{}
			}
			if c.login {
				require.NoError(t, os.WriteFile(d.config.Kubeconfig, []byte(adminConf(t, s)), 0o600))
			}
			var err error
			if c.stop {
				d.last = cluster.Known{Token: "t1"}
				err = d.Stop(t.Context(), node)
			} else {
				_, err = d.Create(t.Context(), "t1", node)
			}
			if c.refusal == "" {
				assert.Equal(t, []string{resetScript}, ran, err)
				return
			}
			assert.ErrorContains(t, err, c.refusal)
			assert.Empty(t, ran)
		})
	}
}

type refusingDialer struct{ dial.Dialer }

func (refusingDialer) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, syscall.ECONNREFUSED
}
