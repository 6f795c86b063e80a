package render

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAFormulaStaysText(t *testing.T) {
	for model, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "\t=1": "' =1", "\r=1": "'=1", "＝1": "'＝1",
		"a;=1": "a;'=1", `a;"=1`: `a;'"=1`, "a\n=1": "a =1", `R750, "xs"`: `R750, "xs"`, "SYS-821": "SYS-821",
	} {
		rows, err := csv.NewReader(strings.NewReader(FactsCSV([]fleet.FactsReading{{Facts: fleet.Facts{Model: model}}}))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, want, rows[1][2])
	}
}

func TestOnlyNodesOfOneModelAreCompared(t *testing.T) {
	node := func(model, value string) fleet.BIOSReading {
		return fleet.BIOSReading{
			Product: fleet.Product{Model: model}, BIOS: fleet.BIOS{Attributes: map[string]string{"A": value, "B": model}},
		}
	}
	pending := node("x", "1")
	pending.Pending = map[string]string{"A": "2"}
	unread := fleet.BIOSReading{Product: fleet.Product{Model: "y"}, Reason: "no answer"}
	var kept []map[string]string
	for _, r := range BIOSDifferences([]fleet.BIOSReading{node("x", "1"), pending, node("y", "2"), node("y", "2"), unread}) {
		kept = append(kept, r.Attributes)
	}
	assert.Equal(t, []map[string]string{{"A": "1"}, {"A": "1"}, {}, {}, {}}, kept)
}
