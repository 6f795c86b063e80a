package redfish

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A slot is one of a BMC's virtual drives.
type slot struct {
	resource
	MediaTypes       []string
	Image, ImageName string
	Inserted         bool
	Actions          struct {
		Insert struct{ Target string } `json:"#VirtualMedia.InsertMedia"`
		Eject  struct{ Target string } `json:"#VirtualMedia.EjectMedia"`
	}
}

type mediaManager struct {
	resource
	Model, FirmwareVersion string
	VirtualMedia           link
}

// rank is 2 for a CD drive, 1 for a DVD drive, and 0 for one that an ISO doesn't boot from.
func (s *slot) rank() int {
	switch {
	case slices.Contains(s.MediaTypes, "CD"):
		return 2
	case slices.Contains(s.MediaTypes, "DVD"):
		return 1
	case len(s.MediaTypes) == 0 && strings.HasPrefix(strings.ToUpper(path.Base(s.Path)), "CD"):
		return 1 // AMI's BMCs give the type only in the slot's name
	}
	return 0
}

// names reports whether the slot's image has that name. Some BMCs go on naming an image that has been ejected.
func (s *slot) names(name string) bool {
	return name != "" && (path.Base(s.Image) == name || path.Base(s.ImageName) == name)
}

// content says what is inserted, without the password or the token that its URL may have.
func (s *slot) content() string {
	u, err := url.Parse(cmp.Or(s.Image, s.ImageName))
	switch {
	case err != nil || u.Path == "":
		return "an image"
	case u.Host == "":
		return brief(path.Base(u.Path))
	}
	return brief(path.Base(u.Path) + " from " + u.Host)
}

func (c *mediaControl) mediaManagers(ctx context.Context, s *system) ([]*mediaManager, error) {
	managers, err := c.managersOf(ctx, s)
	if err != nil {
		return nil, err
	}
	var links []link
	for _, m := range managers {
		links = append(links, m.link)
	}
	return follow[mediaManager](ctx, c.client, links...)
}

// slots lists the drives that take an ISO, the best first. They are under the system or, failing that, its manager.
// A BMC that has both shows the same drives twice.
func (c *mediaControl) slots(ctx context.Context, s *system) ([]*slot, error) {
	found, err := c.slotsAt(ctx, s.VirtualMedia)
	if err != nil || len(found) > 0 {
		return found, err
	}
	managers, err := c.mediaManagers(ctx, s)
	for _, m := range managers {
		if found, err = c.slotsAt(ctx, m.VirtualMedia); err != nil || len(found) > 0 {
			break
		}
	}
	return found, err
}

func (c *mediaControl) slotsAt(ctx context.Context, collection link) ([]*slot, error) {
	all, err := members[slot](ctx, c.client, collection)
	all = slices.DeleteFunc(all, func(s *slot) bool { return s.rank() == 0 })
	slices.SortStableFunc(all, func(a, b *slot) int { return b.rank() - a.rank() })
	return all, c.explainLicence(err)
}

// usableSlots is slots, but fails if there is none, or if one holds any image but own.
func (c *mediaControl) usableSlots(ctx context.Context, s *system, own string) ([]*slot, error) {
	slots, err := c.slots(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(slots) == 0 {
		return nil, fault.Errorf(fault.Permanent, "BMC %s offers no virtual CD drive over Redfish. "+
			"Switch virtual media on in its settings, check its licence, or boot the node another way (boot.via)",
			c.name)
	}
	for _, s := range slots {
		if s.Inserted && !s.names(own) {
			return nil, fault.Errorf(fault.Permanent, "BMC %s has somebody else's media in its drive %s: %s. "+
				"The machine might boot that instead. If nobody needs it, eject it on the BMC's own page",
				c.name, brief(path.Base(s.Path)), s.content())
		}
	}
	return slots, nil
}

// CheckMedia implements bmc.MediaDrive.
func (c *mediaControl) CheckMedia(ctx context.Context, own string) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	if _, err := c.usableSlots(ctx, s, own); err != nil {
		return err
	}
	target := s.target(bootTargets[bmc.CD])
	if allowed := s.boot().Allowed; len(allowed) > 0 && !slices.Contains(allowed, target) {
		return fault.Errorf(fault.Permanent, "BMC %s can't boot the machine from a CD: it has only the targets %s",
			c.name, some(allowed))
	}
	if !s.has(oldFirmwareIgnoresCD) {
		return nil
	}
	managers, err := c.mediaManagers(ctx, s)
	for _, m := range managers {
		if m.ignoresCD() {
			return fault.Errorf(fault.Permanent, "BMC %s has firmware %s, which ignores a request to boot from "+
				"virtual media. Upgrade it to 6.00 or later, or boot the node another way (boot.via)",
				c.name, brief(m.FirmwareVersion))
		}
	}
	return err
}

// ignoresCD is for an iDRAC. Its model is such as "15G Monolithic", and versions began again at 1 with 17G.
func (m *mediaManager) ignoresCD() bool {
	var generation, major int
	_, _ = fmt.Sscanf(m.Model, "%dG", &generation) // one that doesn't say is older
	_, err := fmt.Sscanf(m.FirmwareVersion, "%d.", &major)
	return err == nil && major < 6 && generation < 17
}

// target is this system's word for a standard boot target.
func (s *system) target(standard string) string {
	const usb = "UsbCd"
	if standard == bootTargets[bmc.CD] && s.has(virtualCDIsUSB) && slices.Contains(s.boot().Allowed, usb) {
		return usb
	}
	return standard
}

// explainLicence keeps a refusal for want of a licence from being blamed on the user's role.
func (c *mediaControl) explainLicence(err error) error {
	if answer, ok := refusal(err); ok && answer.wantsLicence() {
		return fault.Errorf(fault.Permanent, "BMC %s needs a licence for virtual media: %w", c.name, answer)
	}
	return err
}

func (r *reply) wantsLicence() bool {
	return slices.ContainsFunc(r.messages(), func(m message) bool {
		return strings.Contains(strings.ToLower(m.MessageID+m.Message), "licens")
	})
}
