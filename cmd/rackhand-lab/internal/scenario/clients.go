package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const poolName = "api.lab.example"

// resolve returns the nodes to which a hosts file gives the pool's name.
func (s *stage) resolve(file string) ([]string, error) {
	text, err := os.ReadFile(s.inventoryFile(file))
	var named []string
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		for _, node := range s.Nodes() {
			if slices.Contains(fields, poolName) && fields[0] == s.Address(node) {
				named = append(named, node)
			}
		}
	}
	return named, err
}

// checkPool checks that a hosts file names exactly these nodes.
func (s *stage) checkPool(promise, file string, want ...string) {
	named, err := s.resolve(file)
	s.must(err)
	s.check(promise, sameNames(named, want), named)
}

// traffic is what the clients saw.
type traffic struct {
	answers  map[string]int // by node
	requests int
	failures []error
}

// startClients reads from the pool's members in turn, as clients of round-robin DNS do: they keep an
// answer for its whole TTL, and never try a second address. They go on until stop is called.
func (s *stage) startClients(file string, ttl time.Duration) (stop func() traffic) {
	running, cancel := context.WithCancel(s.ctx)
	result := make(chan traffic, 1)
	s.background.Go(func() {
		seen := traffic{answers: map[string]int{}}
		var cached []string
		var expires time.Time
		for ; running.Err() == nil; time.Sleep(25 * time.Millisecond) {
			seen.requests++
			if now := time.Now(); now.After(expires) {
				var err error
				cached, err = s.resolve(file)
				if len(cached) == 0 {
					seen.failures = append(seen.failures, errors.Join(errors.New(poolName+" has no address"), err))
					continue
				}
				expires = now.Add(ttl)
			}
			node := cached[seen.requests%len(cached)]
			err := callEtcd(s.ctx, s.EtcdEndpoint(node), func(ctx context.Context, c *clientv3.Client) error {
				_, err := c.Get(ctx, "greeting")
				return err
			})
			if err != nil {
				seen.failures = append(seen.failures, fmt.Errorf("%s: %w", node, err))
			} else {
				seen.answers[node]++
			}
		}
		result <- seen
	})
	return func() traffic {
		cancel()
		return <-result
	}
}
