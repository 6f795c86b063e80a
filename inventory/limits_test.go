package inventory

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

// allocated measures work in bytes, which unlike time doesn't depend on the machine's load.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func repeat(count int, line func(i int) string) string {
	var b strings.Builder
	for i := range count {
		b.WriteString(line(i))
	}
	return b.String()
}

func TestLimitsRefuseCheaply(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n" + repeat(80, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) })
	for _, c := range []struct{ text, want string }{
		{bomb, "expand to more than"},
		{"nodes: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 32"},
		{"nodes: " + strings.Repeat("[", 20_000), "nested more than 32"},
		{"nodes: [" + strings.Repeat(",", 6_000_000), "keys and list items"},
		{"nodes:\n" + strings.Repeat("  - name: a\n    mac:\n      - b\n", 500_000), "dc1.yaml:300002: there are more than 100000 nodes"},
		{"{\n  \"nodes\": [\n" + strings.Repeat("    {\n      \"name\": \"a\"\n    },\n", 500_000) + "  ]\n}", "more than 100000 nodes"},
		{"nodes:\n- name: a[0-18446744073709551615]", "more than 100000 nodes"},
		{"nodes:\n- name: a[1-1000]b[1-1000]", "more than 100000 nodes"},
		{"nodes:\n- name: a\n- name: b[1-100000]", "more than 100000 nodes"},
		{"nodes:\n- name: a[1-100000]\n  mac: [" + strings.Repeat("x,", 1000) + "]", "expand to more than"},
	} {
		var ps Problems
		used := allocated(func() { ps = problems(t, c.text) })
		assert.Len(t, ps, 1)
		assert.ErrorContains(t, ps, c.want)
		assert.Less(t, used, uint64(len(c.text))+100<<20, c.want)
	}
}

func TestOnlyEntriesOfNodesCountAsNodes(t *testing.T) {
	items := strings.Repeat("  - a\n", maxNodes)
	assert.Zero(t, linePastLimit([]byte("nodes:\n"+items+"    - b\nother:\n"+items)))
	assert.Zero(t, linePastLimit([]byte("groups:\n  nodes:\n"+items+items)))
	assert.Equal(t, maxNodes+4, linePastLimit([]byte("---\nnodes:\n"+items+"# more\n  - b\n")))
}

func TestPastedTextIsNamedAsTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nnodes: []\n```\n":                                   "dc1.yaml:1: the text is inside a Markdown code fence",
		"name:\u00a0dc1\n\nnodes: []\n":                               "dc1.yaml:1: not valid YAML: the line has a no-break",
		"nodes:\n  - name: a\n    rack:\u00a0r\n    group: g\n":       "dc1.yaml:3: not valid YAML: the line has a no-break",
		"nodes: [{name: a, ssh: {port: hunter2, password: hunter2}}]": `port "[secret]" is not valid`,
	} {
		assert.ErrorContains(t, problems(t, text), want)
	}
}

func TestManyProblemsAreCutOff(t *testing.T) {
	ps := problems(t, "nodes:\n"+repeat(maxProblems+5, func(i int) string { return fmt.Sprintf("- {name: -%d}\n", i) }))
	require.Len(t, ps, maxProblems+1)
	assert.Contains(t, ps[maxProblems].Message, "gave up")
}

func TestSharedNeedsAreCheckedOnce(t *testing.T) {
	var inv *Inventory
	used := allocated(func() { inv = parse(t, "nodes:\n- name: a[1-50000]\n- name: b[1-50000]\n  needs: a[1-50000]") })
	assert.Len(t, inv.Nodes, maxNodes)
	assert.Len(t, inv.Node("b50000").Needs, 50000)
	assert.Less(t, used, uint64(200<<20))
}

func writtenInFull(nodes int) []byte {
	return []byte("defaults: {bmc: {user: admin}}\ngroups: {g: {workflow: w}}\nworkflows: {w: {provision: [{run: x}]}}\nnodes:\n" +
		repeat(nodes, func(i int) string {
			return fmt.Sprintf(`  - name: n%[1]d
    group: g
    address: n%[1]d.example.net
    mac: 52:54:00:00:%02[2]x:%02[3]x
    bmc: {address: "198.51.100.1:%[4]d", password: pw-%[1]d-x}
    rack: r%[2]d
    labels: {role: worker}
`, i, i>>8, i&255, i+1)
		}))
}

func TestLoadingCostsLittleMoreThanYAML(t *testing.T) {
	data := writtenInFull(2000)
	bare := allocated(func() { require.NoError(t, yaml.Unmarshal(data, new(yaml.Node))) })
	assert.Less(t, allocated(func() { parse(t, string(data)) }), 2*bare)
}

func BenchmarkLoad(b *testing.B) {
	data := writtenInFull(10_000)
	b.Run("inventory", func(b *testing.B) {
		for b.Loop() {
			_, err := Parse("dc1.yaml", data)
			require.NoError(b, err)
		}
	})
	b.Run("bare-yaml", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, yaml.Unmarshal(data, new(any)))
		}
	})
}

func BenchmarkRedact(b *testing.B) {
	inv := parse(b, string(writtenInFull(10_000)))
	for b.Loop() {
		inv.Redact("Preparing to unpack python3-pip_23.0.1+dfsg-1_all.deb with pw-5000-x and some more plain text ...")
	}
}

func linePastLimit(data []byte) int {
	_, line := countEntries(data, maxNodes)
	return line
}
