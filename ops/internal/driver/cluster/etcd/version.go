package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// hasLearners reports whether a version is 3.4 or later. One that can't be read counts as older.
func hasLearners(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 3 || major == 3 && minor >= 4)
}

// checkLearners fails unless every member is known to understand learners. An older etcd ignores that part of the
// request and adds a voter, which counts towards quorum before it has started.
func (d *driver) checkLearners(ctx context.Context, seen *clusterStatus, via *member) error {
	const advice = "and only 3.4 or later can add a member without risking quorum; upgrade every member first"
	var silent *member
	for _, m := range seen.members {
		version := m.reply.status.GetVersion()
		switch {
		case !m.answered && !m.Learner:
			silent = m
		case m.answered && !hasLearners(version):
			return fault.Errorf(fault.Permanent, "%s runs etcd version %q, %s", m.Label(), version, advice)
		}
	}
	if silent == nil {
		return nil
	}
	version, err := d.clusterVersion(ctx, via.Endpoint)
	if err != nil {
		return fault.Errorf(fault.KindOf(err), "cannot tell whether %s runs etcd 3.4 or later, as a join needs (%w); "+
			"start it, or have it leave first", silent.Label(), err)
	}
	if !hasLearners(version) {
		return fault.Errorf(fault.Permanent, "%s doesn't answer, etcd's cluster version is %q, %s",
			silent.Label(), version, advice)
	}
	return nil
}

// clusterVersion is that of the oldest member, even one that is down. etcd gives it only over HTTP.
func (d *driver) clusterVersion(ctx context.Context, endpoint string) (string, error) {
	config, err := clientTLS(d.config.TLS, endpoint)
	if err != nil {
		return "", err
	}
	if config != nil {
		config.NextProtos = nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url(endpoint)+"/version", nil)
	if err != nil {
		return "", err
	}
	transport := &http.Transport{DialContext: d.dialer.DialContext, TLSClientConfig: config, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", fault.Errorf(fault.Transient, "no answer from %s", request.URL)
	}
	defer response.Body.Close()
	var versions struct {
		Cluster string `json:"etcdcluster"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<10)).Decode(&versions); err != nil {
		return "", fault.Errorf(fault.Permanent, "%s gives no version: %s", request.URL, response.Status)
	}
	return versions.Cluster, nil
}
