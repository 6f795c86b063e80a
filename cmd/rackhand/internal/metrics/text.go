// Package metrics writes a snapshot as Prometheus text, to a stream or a file, and serves the latest one over HTTP.
// What isn't known is left out, and never given as zero.
package metrics

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	prefix = "rackhand_"
	// batchSize is how many samples are held at once. A large fleet has a million.
	batchSize = 1024
	// longestLabel keeps a BMC from filling Prometheus's index. It counts bytes.
	longestLabel = 200
)

// Reading is all that the metrics are made from.
type Reading struct {
	Inventory *inventory.Inventory
	Snapshot  *fleet.Snapshot // nil until the store has been read
	// BadEdit says that the inventory's file has since been changed, and can't be used.
	BadEdit bool
}

// A family is one metric. Each is a gauge.
type family struct {
	name, help string
	samples    func(*page)
}

// A page is one writing of the metrics.
type page struct {
	Reading
	now time.Time

	out     io.Writer
	err     error
	batch   *dto.MetricFamily
	started bool // the family's heading has been written
}

// Write writes every metric. Ages are as of now.
func Write(out io.Writer, r Reading, now time.Time) error {
	p := &page{Reading: r, now: now, out: out}
	families := ownFamilies()
	if r.Snapshot != nil {
		families = slices.Concat(families, fleetFamilies(), nodeFamilies(), sensorFamilies(), serviceFamilies())
	}
	for _, f := range families {
		p.batch = &dto.MetricFamily{Name: new(prefix + f.name), Help: &f.help, Type: dto.MetricType_GAUGE.Enum()}
		p.started = false
		f.samples(p)
		if p.flush(); p.err != nil {
			break
		}
	}
	return p.err
}

// add takes the labels as pairs of a name and a value.
func (p *page) add(value float64, labels ...string) {
	sample := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for pair := range slices.Chunk(labels, 2) {
		sample.Label = append(sample.Label, &dto.LabelPair{Name: new(pair[0]), Value: new(pair[1])})
	}
	if p.batch.Metric = append(p.batch.Metric, sample); len(p.batch.Metric) == batchSize {
		p.flush()
	}
}

func (p *page) addBool(value bool, labels ...string) {
	if value {
		p.add(1, labels...)
	} else {
		p.add(0, labels...)
	}
}

// addAge adds nothing for a reading that was never made.
func (p *page) addAge(at time.Time, labels ...string) {
	if !at.IsZero() {
		p.add(float64(max(0, p.now.Sub(at).Milliseconds()))/1000, labels...)
	}
}

func (p *page) flush() {
	if len(p.batch.Metric) == 0 {
		return
	}
	var buffer bytes.Buffer
	_, err := expfmt.MetricFamilyToText(&buffer, p.batch)
	text := buffer.Bytes()
	if p.started { // the line "# TYPE" may come only once
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	if p.err = cmp.Or(p.err, err); p.err == nil {
		_, p.err = p.out.Write(text)
	}
	p.started, p.batch.Help, p.batch.Metric = true, nil, p.batch.Metric[:0]
}

// text makes a label's value of text from a user or a machine. Prometheus drops a whole scrape for one byte that
// isn't UTF-8.
func (p *page) text(text string) string {
	text = p.Inventory.Redact(fleet.Clean(p.Inventory.Redact(text)))
	return strings.ToValidUTF8(text[:min(len(text), longestLabel)], "")
}

func ownFamilies() []family {
	return []family{
		{"metrics_timestamp_seconds", "When these metrics were written. Every age is as of then.", func(p *page) {
			p.add(float64(p.now.Unix()))
		}},
		{"inventory_valid", "0 if an edit has broken the inventory, and the last good one is in use.", func(p *page) {
			p.addBool(!p.BadEdit, "inventory", p.text(p.Inventory.Name))
		}},
	}
}

func fleetFamilies() []family {
	return []family{
		{"store_up", "Whether the store could be read.", func(p *page) { p.addBool(p.Snapshot.Problem == nil) }},
		{"store_created", "0 if the store is empty, so that no node counts as built, or as unhealthy.", func(p *page) {
			if p.Snapshot.Problem == nil {
				p.addBool(p.Snapshot.StoreID != "")
			}
		}},
		{"jump_up", "Whether the jump host is connected.", func(p *page) {
			if link := p.Snapshot.Link; link != nil && (link.Up || link.Problem != nil) {
				p.addBool(link.Up)
			}
		}},
	}
}
