package redfish

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// answering is a BMC whose machine is on, and that gives one answer to every change.
func answering(t *testing.T, status int, body string) bmc.Controller {
	documents := map[string]string{oneSystem: `{"PowerState":"On"}`}
	c, _ := canned(t, documents, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	return c
}

func TestAnOKThatIsNoYesIsAnError(t *testing.T) {
	for _, body := range []string{
		`<html>Please log in</html>`,
		`{"error":{"@Message.ExtendedInfo":[{"MessageId":"Base.1.8.ActionNotSupported"}]}}`,
		`{"@Message.ExtendedInfo":[{"MessageId":"Base.1.8.PropertyNotWritable"}]}`,
	} {
		c := answering(t, http.StatusOK, body)
		assert.Error(t, c.SetPower(t.Context(), bmc.Cycle), body)
		assert.Error(t, c.SetPower(t.Context(), bmc.Off), body)
		assert.Error(t, c.SetBoot(t.Context(), bmc.PXE), body)
	}
	c := answering(t, http.StatusOK, `{"error":{"@Message.ExtendedInfo":[{"MessageId":"Base.1.4.Success"}]}}`)
	assert.NoError(t, c.SetPower(t.Context(), bmc.Cycle))
	assert.NoError(t, c.SetBoot(t.Context(), bmc.PXE))
}

func TestAnEmptyDocumentIsNoIdentity(t *testing.T) {
	for _, body := range []string{`{}`, `null`, `{"error":{"code":"Base.1.8.InternalError"}}`} {
		c, _ := canned(t, map[string]string{oneSystem: body}, http.NotFound)
		_, err := c.Identity(t.Context())
		requireFault(t, err, fault.Transient, "says nothing of its system")
	}
}

func TestPowerOnWaitsForAMachineThatIsGoingDown(t *testing.T) {
	var reads, resets atomic.Int32
	c, _ := canned(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			resets.Add(1)
		case reads.Add(1) < 3:
			fmt.Fprint(w, `{"PowerState":"PoweringOff"}`)
		default:
			fmt.Fprint(w, `{"PowerState":"Off"}`)
		}
	})
	c.(*controller).timeouts.Power = patience
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	assert.EqualValues(t, 1, resets.Load())
}

func TestASecretInARefusalIsNeverCut(t *testing.T) {
	const secret = "hunter2-and-more."
	for _, before := range []int{0, 190, 990, 5000} {
		body := fmt.Sprintf(`{"error":{"message":%q}}`, strings.Repeat("x", before)+secret)
		err := answering(t, http.StatusBadRequest, body).SetPower(t.Context(), bmc.Off)
		require.Error(t, err)
		assert.NotContains(t, strings.ReplaceAll(err.Error(), secret, ""), "hunter")
		assert.Less(t, len(err.Error()), 1200)
	}
}
