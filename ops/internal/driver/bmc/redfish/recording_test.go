//go:build recordings

package redfish

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// value is any JSON. The tests read the recordings through it, and not through the driver's own types.
type value struct {
	fields map[string]value
	items  []value
	text   string
	number *float64
}

func (v *value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{':
		return json.Unmarshal(data, &v.fields)
	case '[':
		return json.Unmarshal(data, &v.items)
	case '"':
		return json.Unmarshal(data, &v.text)
	case 't', 'f', 'n':
		return nil
	}
	return json.Unmarshal(data, &v.number)
}

func (v value) at(names ...string) value {
	for _, name := range names {
		v = v.fields[name]
	}
	return v
}

func (v value) texts() (all []string) {
	for _, item := range v.items {
		all = append(all, item.text)
	}
	return all
}

// A recording is a real BMC's documents by path, served on loopback. It takes any write, and only notes it.
type recording struct {
	raw     map[string]json.RawMessage
	address string

	mu     sync.Mutex
	power  string // in place of the recorded state
	reads  []string
	writes []write
}

type write struct {
	method, path string
	body         value
}

func recordings(t *testing.T) []string {
	dir := os.Getenv("RACKHAND_RECORDINGS")
	require.NotEmpty(t, dir, "set RACKHAND_RECORDINGS to a folder of NAME.json.gz; see docs/testing.md")
	files, err := filepath.Glob(filepath.Join(dir, "*.json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func serveRecording(t *testing.T, file string) *recording {
	f, err := os.Open(file)
	require.NoError(t, err)
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	require.NoError(t, err)
	r := &recording{}
	require.NoError(t, json.NewDecoder(unzipped).Decode(&r.raw))
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.address = "redfish+" + server.URL
	return r
}

func (r *recording) doc(path string) (v value) {
	_ = json.Unmarshal(r.raw[pathKey(path)], &v) // one that is missing is empty
	return v
}

func (r *recording) follow(link value) value { return r.doc(link.at("@odata.id").text) }

func (r *recording) members(collection value) (all []value) {
	for _, m := range r.follow(collection).at("Members").items {
		if len(m.fields) == 1 {
			m = r.follow(m)
		}
		all = append(all, m)
	}
	return all
}

func (r *recording) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := pathKey(req.URL.Path)
	doc, found := r.raw[path]
	switch {
	case req.Method == http.MethodGet:
		r.reads = append(r.reads, path)
		if !found || req.URL.Query().Has("$skip") { // only a collection's first page is recorded
			http.NotFound(w, req)
			return
		}
		_, _ = w.Write(r.view(doc, req.URL.Query().Has("$expand")))
	case strings.Contains(path, "/sessions"):
		w.Header().Set("X-Auth-Token", "recorded")
	default:
		noted := write{method: req.Method, path: path}
		body, _ := io.ReadAll(req.Body)
		_ = json.Unmarshal(body, &noted.body) // the test finds it empty
		r.writes = append(r.writes, noted)
		if kind := noted.body.at("ResetType").text; kind != "" {
			r.power = map[bool]string{true: "Off", false: "On"}[kind == "ForceOff" || kind == "GracefulShutdown"]
		}
	}
}

func (r *recording) view(doc json.RawMessage, expand bool) []byte {
	var (
		fields  map[string]json.RawMessage
		members []json.RawMessage
	)
	_ = json.Unmarshal(doc, &fields) // the recording was read as JSON
	if fields["PowerState"] != nil && r.power != "" {
		fields["PowerState"], _ = json.Marshal(r.power)
	}
	if expand && json.Unmarshal(fields["Members"], &members) == nil {
		for i, m := range members {
			if whole, found := r.raw[pathKey(pathOf(m))]; found {
				members[i] = whole
			}
		}
		fields["Members"], _ = json.Marshal(members)
	}
	data, _ := json.Marshal(fields)
	return data
}

// during returns the requests that do causes.
func (r *recording) during(power string, do func()) (reads []string, writes []write) {
	r.mu.Lock()
	r.power, r.reads, r.writes = power, nil, nil
	r.mu.Unlock()
	do()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reads, r.writes
}
