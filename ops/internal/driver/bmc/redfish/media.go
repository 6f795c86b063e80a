package redfish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"time"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ejectSettles is how long after an eject a BMC may fail the next insert, as iDRAC does.
const ejectSettles = 20 * time.Second

// insertion begins as the image alone, since Supermicro's X11 and X12 refuse the other standard parameters.
type insertion struct {
	Image                string
	Inserted             bool   `json:",omitempty"`
	WriteProtected       bool   `json:",omitempty"`
	TransferProtocolType string `json:",omitempty"`
	TransferMethod       string `json:",omitempty"`
}

// with adds the parameters that a refusal names. BMCs put the name in the message, its arguments or its properties.
func (i insertion) with(answer *reply) insertion {
	names := func(parameter string) bool { return bytes.Contains(answer.body, []byte(parameter)) }
	i.Inserted = i.Inserted || names("Inserted")
	i.WriteProtected = i.WriteProtected || names("WriteProtected")
	if names("TransferProtocolType") {
		i.TransferProtocolType = "HTTP"
	}
	if names("TransferMethod") {
		i.TransferMethod = "Stream"
	}
	return i
}

// mediaControl works a machine's virtual CD drives.
type mediaControl struct{ *machine }

// InsertMedia implements bmc.MediaDrive.
func (c *mediaControl) InsertMedia(ctx context.Context, url string) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	slots, err := c.usableSlots(ctx, s, "")
	if err != nil {
		return err
	}
	var first error
	for _, slot := range slots {
		err := c.insert(ctx, slot.Path, url)
		if !mayAcceptOtherForm(err) {
			return c.explainLicence(err)
		}
		first = cmp.Or(first, err)
	}
	return c.explainLicence(first)
}

func (c *mediaControl) insert(ctx context.Context, at, url string) error {
	name := path.Base(url)
	holds := func(s *slot) bool { return s.Inserted && s.names(name) }
	form := insertion{Image: url}
	for wait := newRetryTimer(min(ejectSettles, c.timeouts.Power)); ; {
		s, err := get[slot](ctx, c.client, at)
		if err != nil || holds(s) {
			return err
		}
		err = c.sendInsertion(ctx, s, form)
		answer, refused := refusal(err)
		switch {
		case err == nil, errors.As(err, new(unconfirmed)):
			return c.awaitSlot(ctx, at, "insert the media", holds)
		case refused && answer.is(http.StatusBadRequest) && form.with(answer) != form:
			form = form.with(answer)
		case !refused || !answer.is(http.StatusInternalServerError) || !wait.again(ctx):
			return err
		}
	}
}

// sendInsertion changes the slot itself where that has no action, as Lenovo's have none.
func (c *mediaControl) sendInsertion(ctx context.Context, s *slot, form insertion) error {
	const purpose = "insert the media"
	target := s.Actions.Insert.Target
	form.Inserted = form.Inserted || target == ""
	body, _ := json.Marshal(form) // strings and booleans always encode
	if target == "" {
		return c.patch(ctx, purpose, s.resource, body)
	}
	_, err := c.do(ctx, purpose, request{method: http.MethodPost, path: target, body: body})
	return err
}

// EjectMedia implements bmc.MediaDrive.
func (c *mediaControl) EjectMedia(ctx context.Context, name string) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	slots, err := c.slots(ctx, s)
	if err != nil {
		return err
	}
	if len(slots) == 0 {
		return fault.Errorf(fault.Transient, "BMC %s lists no virtual CD drive now. It may still be starting", c.name)
	}
	for _, s := range slots {
		if s.names(name) {
			if err := c.eject(ctx, s.Path, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *mediaControl) eject(ctx context.Context, at, name string) error {
	const purpose = "eject the media"
	gone := func(s *slot) bool { return !s.Inserted || !s.names(name) }
	s, err := get[slot](ctx, c.client, at)
	if err != nil || !s.names(name) {
		return err
	}
	if target := s.Actions.Eject.Target; target != "" {
		// iLO refuses a request with no body.
		_, err = c.do(ctx, purpose, request{method: http.MethodPost, path: target, body: []byte("{}")})
	} else {
		err = c.patch(ctx, purpose, s.resource, []byte(`{"Image":null,"Inserted":false}`))
	}
	if _, refused := refusal(err); refused {
		// Many refuse to eject what is out already.
		if now, unread := get[slot](ctx, c.client, at); unread == nil && gone(now) {
			return nil
		}
	}
	if err != nil && !errors.As(err, new(unconfirmed)) {
		return err
	}
	return c.awaitSlot(ctx, at, purpose, gone)
}

// awaitSlot waits for a change to show, since some BMCs answer first and make it afterwards, or never.
func (c *mediaControl) awaitSlot(ctx context.Context, at, purpose string, done func(*slot) bool) error {
	for wait := newRetryTimer(c.timeouts.Power); ; {
		s, err := get[slot](ctx, c.client, at)
		if err != nil || done(s) {
			return err
		}
		if !wait.again(ctx) {
			return cmp.Or(ctx.Err(), fault.Errorf(fault.Transient,
				"BMC %s was told to %s, and hasn't done so after %s (timeouts.power)",
				c.name, purpose, c.timeouts.Power))
		}
	}
}
