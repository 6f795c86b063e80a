package redfish

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// reply is a BMC's answer. One that isn't a success is also the cause in an error.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r *reply) ok() bool { return r.status/100 == 2 }

func (r *reply) is(statuses ...int) bool { return slices.Contains(statuses, r.status) }

func (r *reply) busy() bool { return r.is(http.StatusServiceUnavailable, http.StatusTooManyRequests) }

func (r *reply) absent() bool {
	return r.is(http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented)
}

type message struct {
	MessageID   string `json:"MessageId"`
	Code        string
	Message     string
	MessageArgs []string
}

// messages returns what the BMC said of a refusal, the most exact first.
func (r *reply) messages() []message {
	var body struct {
		Error struct {
			message
			Details []message `json:"@Message.ExtendedInfo"`
		}
		Details []message `json:"@Message.ExtendedInfo"`
	}
	_ = decode(r.body, &body) // many refusals are HTML, or empty
	return slices.Concat(body.Error.Details, body.Details, []message{body.Error.message})
}

// notApplied reports whether a reply says that a change was not made, whatever its status. Redfish lets a BMC
// answer 200 to a PATCH of which it took only a part. An "error" alone says nothing: iLO puts "Success" there.
func (r *reply) notApplied() bool {
	return r.hasMessageID("PropertyNotWritable", "PropertyUnknown", "PropertyValueNotInList", "PropertyValueTypeError",
		"ActionNotSupported", "ActionParameterNotSupported", "ActionParameterValueNotInList", "InsufficientPrivilege")
}

// webPage reports whether the reply is for a browser, as from a proxy or a BMC whose Redfish service is down.
func (r *reply) webPage() bool { return bytes.HasPrefix(bytes.TrimSpace(r.body), []byte("<")) }

// hasMessageID reports whether the BMC gave one of these message IDs, from whichever registry.
func (r *reply) hasMessageID(ids ...string) bool {
	return slices.ContainsFunc(r.messages(), func(m message) bool {
		id := m.MessageID + m.Code
		return slices.Contains(ids, id[strings.LastIndex(id, ".")+1:])
	})
}

func (r *reply) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if to := r.header.Get("Location"); r.status/100 == 3 && to != "" {
		return fmt.Sprintf("%s to %s, which is not followed; check bmc.address", status, brief(to))
	}
	for _, m := range r.messages() {
		for _, text := range []string{m.Message, m.MessageID} {
			if text != "" {
				return fmt.Sprintf("%s (%s)", status, brief(text))
			}
		}
	}
	return status
}

// refusal returns the answer behind an error, if the BMC gave one.
func refusal(err error) (*reply, bool) { return errors.AsType[*reply](err) }

// missing reports whether the BMC doesn't have something that it linked to.
func missing(err error) bool {
	r, ok := refusal(err)
	return ok && r.absent()
}

// decode passes over a field of the wrong type, since few BMCs keep to the schema in all things.
func decode[T any](body []byte, into *T) error {
	err := json.Unmarshal(body, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil
	}
	return err
}
