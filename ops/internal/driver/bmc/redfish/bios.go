package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const applyOnReset = "OnReset"

// biosDocument is a system's Bios, or the resource that takes changes for it.
type biosDocument struct {
	resource
	AttributeRegistry string
	Attributes        map[string]attribute
	Settings          struct {
		SettingsObject      link
		SupportedApplyTimes []string
	} `json:"@Redfish.Settings"`
	Oem struct{ Dell struct{ Jobs link } }
}

// biosState is all that a BMC says of a system's BIOS settings.
type biosState struct {
	system  *system
	current *biosDocument
	// pending may hold only the changes, every attribute, or nothing. Some BMCs have none until there is a change.
	pending  *biosDocument
	registry registry
}

// biosControl reads a machine's BIOS settings, and stages changes to them.
type biosControl struct {
	*machine
	registries registryCache
}

func (c *biosControl) readBIOS(ctx context.Context) (*biosState, error) {
	s, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	found, err := follow[biosDocument](ctx, c.client, s.Bios)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].Attributes == nil {
		return nil, fault.Errorf(fault.Permanent, "BMC %s has no BIOS settings", c.name)
	}
	b := &biosState{system: s, current: found[0]}
	if len(b.current.Attributes) == 0 {
		return nil, fault.Errorf(fault.Transient,
			"BMC %s lists no BIOS settings. It may learn them when the machine next starts", c.name)
	}
	at := b.current.Settings.SettingsObject
	pending, err := follow[biosDocument](ctx, c.client, at)
	if err != nil {
		return nil, err
	}
	b.pending = append(pending, &biosDocument{resource: resource{link: at}})[0]
	b.registry, err = c.registries.get(ctx, c.client, b)
	return b, err
}

// BIOS reads the present and the pending settings.
func (c *biosControl) BIOS(ctx context.Context) (fleet.BIOS, error) {
	b, err := c.readBIOS(ctx)
	if err != nil {
		return fleet.BIOS{}, err
	}
	settings := fleet.BIOS{Attributes: b.shown(b.current), Pending: b.shown(b.pending)}
	for name, value := range settings.Attributes {
		if settings.Pending[name] == value {
			delete(settings.Pending, name)
		}
	}
	if settings.Busy, err = c.biosJob(ctx, b); err != nil {
		return fleet.BIOS{}, err
	}
	return settings, nil
}

// shown leaves out passwords, and attributes that have no value.
func (b *biosState) shown(d *biosDocument) map[string]string {
	values := map[string]string{}
	for name, a := range d.Attributes {
		if a.kind != noValue && !b.isPassword(name, a) {
			values[fleet.Clean(name)] = a.text
		}
	}
	return values
}

type job struct {
	resource
	ID, JobType, JobState string
}

// biosJob names the job that is to apply a batch of settings, on a BMC that has such jobs.
func (c *biosControl) biosJob(ctx context.Context, b *biosState) (string, error) {
	ended := []string{"Completed", "CompletedWithErrors", "Failed", "RebootFailed", "RebootCompleted", "Deleted"}
	jobs, err := members[job](ctx, c.client, b.pending.Oem.Dell.Jobs)
	for _, j := range jobs {
		if j.JobType == "BIOSConfiguration" && !slices.Contains(ended, j.JobState) {
			return brief(fmt.Sprintf("%s (%s)", j.ID, j.JobState)), nil
		}
	}
	return "", err
}

// CheckBIOS tries changes against the attributes and their registry.
func (c *biosControl) CheckBIOS(ctx context.Context, changes map[string]string) (later []string, err error) {
	b, err := c.readBIOS(ctx)
	if err != nil {
		return nil, err
	}
	return b.check(changes)
}

// StageBIOS sends the changes as one batch. It may be repeated: the job that a first call made is no obstacle.
func (c *biosControl) StageBIOS(ctx context.Context, changes map[string]string) error {
	b, err := c.readBIOS(ctx)
	if err != nil || len(changes) == 0 {
		return err
	}
	later, err := b.check(changes)
	if err != nil {
		return err
	}
	if len(later) > 0 {
		return fault.Errorf(fault.Permanent, "BIOS attribute %s can't be set until other changes have been applied",
			some(later))
	}
	busy, err := c.biosJob(ctx, b)
	switch {
	case err != nil:
		return err
	case busy == "":
		return c.patchBIOS(ctx, b, b.batch(changes))
	case b.arePending(changes):
		return nil
	}
	return fault.Errorf(fault.Permanent, "BMC %s takes no BIOS change while its job %s is pending. "+
		"Reboot the machine to run that job, or delete it on the BMC", c.name, busy)
}

func (b *biosState) arePending(changes map[string]string) bool {
	for name, want := range changes {
		next, ok := b.pending.Attributes[name]
		if !ok {
			next = b.current.Attributes[name]
		}
		if next.text != want {
			return false
		}
	}
	return true
}

// batch is the body of the request for changes that have been checked.
func (b *biosState) batch(changes map[string]string) []byte {
	type applyTime struct{ ApplyTime string }
	body := struct {
		Attributes map[string]attribute
		When       *applyTime `json:"@Redfish.SettingsApplyTime,omitempty"`
	}{Attributes: map[string]attribute{}}
	for name, text := range changes {
		body.Attributes[name] = attribute{kind: b.kindOf(name), text: text}
	}
	// Dell makes its job only if it is told when, and BMCs that list no times refuse to be told.
	if slices.Contains(b.current.Settings.SupportedApplyTimes, applyOnReset) {
		body.When = &applyTime{applyOnReset}
	}
	data, _ := json.Marshal(body) // checked values always encode
	return data
}

// patchBIOS tries the place that the BMC advertises. Some advertise none, or take changes only at the Bios itself.
func (c *biosControl) patchBIOS(ctx context.Context, b *biosState, batch []byte) error {
	send := func(to resource) error {
		const purpose = "change the BIOS settings"
		err := c.patch(ctx, purpose, to, batch)
		if answer, ok := refusal(err); ok && answer.is(http.StatusPreconditionRequired) {
			to.ETag = "*" // AMI wants one even for a resource that it doesn't show yet
			return c.patch(ctx, purpose, to, batch)
		}
		return err
	}
	var first error
	if b.pending.Path != "" {
		first = send(b.pending.resource)
		if !missing(first) {
			return waitable(first)
		}
	}
	err := send(b.current.resource)
	if !mayAcceptOtherForm(err) {
		return waitable(err)
	}
	if named := settingsNamedIn(err, &system{resource: b.current.resource}); named.Path != "" && first == nil {
		return waitable(send(resource{link: named}))
	}
	return cmp.Or(first, err)
}

// waitable marks a refusal that ends with the machine's self-test as transient.
func waitable(err error) error {
	if mustWait(err) {
		return fault.As(fault.Transient, err)
	}
	return err
}
