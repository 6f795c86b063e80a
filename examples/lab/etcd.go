package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"mvdan.cc/sh/v3/shell"

	"github.com/rackhand/rackhand/examples/lab/internal/host"
)

const etcdSettings = "/etc/default/etcd"

// By default each member allocates 128 MB of log before it has written anything.
var shrinkLog = sync.OnceFunc(func() { wal.SegmentSizeBytes = 1 << 20 })

// runEtcd is the unit "etcd": a real member, set up from the node's files as Debian's unit would be.
func runEtcd(ctx context.Context, h *host.Host) error {
	shrinkLog()
	config, err := etcdConfig(h)
	if err != nil {
		return err
	}
	crashed := make(crash, 1)
	logger := zap.New(zapcore.NewNopCore(), zap.WithFatalHook(crashed), zap.WithPanicHook(crashed))
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)

	member, err := startEtcd(config, crashed)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-member.Server.StopNotify(): // it was removed from its cluster, and exits for good
	case err = <-member.Err():
	case err = <-crashed:
	}
	// A hard stop hands nothing over, as in a power cut. After a crash, it may never finish.
	for _, stop := range []func(){member.Server.HardStop, member.Close} {
		select {
		case <-crashed.detach(stop):
		case <-time.After(20 * time.Second):
		}
	}
	return err
}

func startEtcd(config *embed.Config, crashed crash) (*embed.Etcd, error) {
	// etcd opens its database in a goroutine, and would wait for ever if that one crashed.
	db, err := bbolt.Open(datadir.ToBackendFileName(config.Dir), 0,
		&bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err == nil {
		err = db.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	var member *embed.Etcd
	done := crashed.detach(func() { member, err = embed.StartEtcd(config) })
	select {
	case <-done:
		if member != nil || err != nil {
			return member, err
		}
		return nil, abandon(<-crashed)
	case cause := <-crashed:
		select {
		case <-done:
		case <-time.After(time.Second):
		}
		return nil, abandon(cause)
	}
}

// A crash ends the goroutine where etcd would end the process, which here is the whole rack.
type crash chan error

func (c crash) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) {
	c.report(errors.New(entry.Message))
	runtime.Goexit()
}

func (c crash) report(cause error) {
	select {
	case c <- cause:
	default:
	}
}

// abandon frees the ports of a start that crashed. Only the collector can still reach its listeners.
func abandon(cause error) error {
	runtime.GC()
	return cause
}

// detach runs f in a goroutine that a crash may end.
func (c crash) detach(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				c.report(fmt.Errorf("etcd crashed: %v", cause))
			}
		}()
		f()
	}()
	return done
}

func etcdConfig(h *host.Host) (*embed.Config, error) {
	env, err := readSettings(h)
	if err != nil {
		return nil, err
	}
	config := embed.NewConfig()
	config.Name = cmp.Or(env["ETCD_NAME"], config.Name)
	config.Dir = h.Path(cmp.Or(env["ETCD_DATA_DIR"], "/var/lib/etcd/default"))
	config.InitialCluster = env["ETCD_INITIAL_CLUSTER"]
	config.ClusterState = cmp.Or(env["ETCD_INITIAL_CLUSTER_STATE"], config.ClusterState)
	config.InitialClusterToken = cmp.Or(env["ETCD_INITIAL_CLUSTER_TOKEN"], config.InitialClusterToken)
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.ClientTLSInfo, config.PeerTLSInfo = etcdTLS(h, env, "ETCD_"), etcdTLS(h, env, "ETCD_PEER_")
	for name, urls := range map[string]*[]url.URL{
		"ETCD_LISTEN_PEER_URLS":            &config.ListenPeerUrls,
		"ETCD_LISTEN_CLIENT_URLS":          &config.ListenClientUrls,
		"ETCD_INITIAL_ADVERTISE_PEER_URLS": &config.AdvertisePeerUrls,
		"ETCD_ADVERTISE_CLIENT_URLS":       &config.AdvertiseClientUrls,
		"ETCD_INITIAL_CLUSTER":             new([]url.URL),
	} {
		if *urls, err = loopbackURLs(env[name]); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", name, etcdSettings, err)
		}
	}
	return config, nil
}

func etcdTLS(h *host.Host, env map[string]string, prefix string) transport.TLSInfo {
	file := func(name string) string {
		if env[prefix+name] == "" {
			return ""
		}
		return h.Path(env[prefix+name])
	}
	return transport.TLSInfo{
		CertFile: file("CERT_FILE"), KeyFile: file("KEY_FILE"), TrustedCAFile: file("TRUSTED_CA_FILE"),
		ClientCertAuth: env[prefix+"CLIENT_CERT_AUTH"] == "true",
	}
}

// loopbackURLs parses a list of URLs, each perhaps with a name. Nothing in the lab leaves this machine.
func loopbackURLs(list string) ([]url.URL, error) {
	var urls []url.URL
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(text[strings.IndexByte(text, '=')+1:])
		if err != nil {
			return nil, err
		}
		if ip, err := netip.ParseAddr(u.Hostname()); err != nil || !ip.IsLoopback() {
			return nil, fmt.Errorf("%q is not a URL on a loopback address", text)
		}
		urls = append(urls, *u)
	}
	return urls, nil
}

func readSettings(h *host.Host) (map[string]string, error) {
	text, err := os.ReadFile(h.Path(etcdSettings))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", etcdSettings, errors.Unwrap(err))
	}
	env := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || !strings.HasPrefix(name, "ETCD_") {
			continue
		}
		words, err := shell.Fields(value, func(string) string { return "" })
		if err != nil {
			return nil, fmt.Errorf("%s in %s: %w", name, etcdSettings, err)
		}
		env[name] = strings.Join(words, " ")
	}
	return env, nil
}
