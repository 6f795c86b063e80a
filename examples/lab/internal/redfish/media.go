package redfish

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

const (
	faultMediaDell       = "redfish-media-dell"
	faultMediaDellOld    = "redfish-media-dell-old"
	faultMediaDVD        = "redfish-media-dvd"
	faultMediaFirstFails = "redfish-media-first-fails"
	faultMediaForeign    = "redfish-media-foreign"
	faultMediaIgnored    = "redfish-media-ignored"
	faultMediaLazy       = "redfish-media-lazy"
	faultMediaLicence    = "redfish-media-licence"
	faultMediaLostReply  = "redfish-media-lost-reply"
	faultMediaNone       = "redfish-media-none"
	faultMediaNoRoute    = "redfish-media-no-route"
	faultMediaPatch      = "redfish-media-patch"
	faultMediaProtocol   = "redfish-media-protocol"
	faultMediaStuck      = "redfish-media-stuck"
	faultMediaSupermicro = "redfish-media-supermicro"

	insertPath   = "/Actions/VirtualMedia.InsertMedia"
	ejectPath    = "/Actions/VirtualMedia.EjectMedia"
	foreignImage = "http://somebody:hunter22@192.0.2.9/images/firmware.iso"
)

// drives are a system's virtual drives. As on an iLO, the first is a floppy. The other two are CD drives.
type drives struct {
	images      [3]string
	justEjected bool
}

// Media returns the URLs of the images that have been inserted.
func (y *System) Media() []string {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(y.drives.images[:]), func(image string) bool { return image == "" })
}

// The functions from here to answerMedia need the server's mu.

func (y *System) mediaPath() string {
	if y.server.faults[faultMediaDell] {
		return y.Path() + "/VirtualMedia"
	}
	return managersPath + "/" + y.ID + "/VirtualMedia"
}

func (y *System) image(drive int) string {
	if drive == len(y.drives.images)-1 && y.server.faults[faultMediaForeign] {
		return foreignImage
	}
	return y.drives.images[drive]
}

// bootDevice is what the firmware makes of a boot target. One that is no drive of the machine's leads to the disk.
func (y *System) bootDevice(target string) string {
	faults := y.server.faults
	otherDrive := faults[faultMediaDellOld] || faults[faultMediaSupermicro] != (target == "UsbCd")
	if bootDevices[target] == "cd" && otherDrive {
		return "disk"
	}
	return bootDevices[target]
}

func (y *System) addMedia(t tree, system, manager object) {
	faults, at := y.server.faults, y.mediaPath()
	var slots []object
	for i := range y.drives.images {
		slot := object{
			"Name": "Virtual drive", "MediaTypes": []string{"CD", "DVD"}, "Image": nil, "ImageName": nil,
			"Inserted": false, "WriteProtected": true, "ConnectedVia": "NotConnected",
		}
		if image := y.image(i); image != "" {
			slot["Image"], slot["ImageName"] = image, path.Base(image)
			slot["Inserted"], slot["ConnectedVia"] = true, "URI"
		}
		if i == 0 {
			slot["MediaTypes"] = []string{"Floppy", "USBStick"}
		} else if faults[faultMediaDVD] {
			slot["MediaTypes"] = []string{"DVD"}
		}
		if own := fmt.Sprintf("%s/%d", at, i+1); !faults[faultMediaPatch] {
			slot["Actions"] = object{
				"#VirtualMedia.InsertMedia": object{"target": own + insertPath},
				"#VirtualMedia.EjectMedia":  object{"target": own + ejectPath},
			}
		}
		slots = append(slots, slot)
	}
	switch {
	case faults[faultMediaNone]:
	case faults[faultMediaDell]:
		system["VirtualMedia"] = t.collect(at, slots...)
	default:
		manager["VirtualMedia"] = t.collect(at, slots...)
	}
	switch {
	case faults[faultMediaDellOld]:
		system["Oem"] = object{"Dell": object{}}
		manager["Model"], manager["FirmwareVersion"] = "14G Monolithic", "5.10.50.00"
	case faults[faultMediaSupermicro]:
		system["Oem"] = object{"Supermicro": object{}}
		system["Boot"] = struct {
			override
			Allowed []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		}{y.boot, slices.Sorted(maps.Keys(bootDevices))}
	}
}

// mediaChange is the body of an insert, an eject or a PATCH.
type mediaChange struct {
	Image, TransferProtocolType string
	Inserted, WriteProtected    *bool
}

// answerMedia answers the requests that change a virtual drive.
func (y *System) answerMedia(r *http.Request, at string, body []byte) (_ answer, done bool) {
	y.server.mu.Lock()
	rest, isMedia := strings.CutPrefix(at, y.mediaPath()+"/")
	faults := maps.Clone(y.server.faults)
	y.server.mu.Unlock()
	if !isMedia || r.Method == http.MethodGet || rest == "" {
		return answer{}, false
	}
	var given mediaChange
	drive, action, patches := int(rest[0])-'1', rest[1:], faults[faultMediaPatch]
	switch {
	case drive < 0 || drive >= len(y.drives.images) || faults[faultMediaNone]:
		return refuse(http.StatusNotFound, "ResourceNotFound"), true
	case json.Unmarshal(body, &given) != nil: // as iLO, it wants {} to eject
		return refuse(http.StatusBadRequest, "MalformedJSON"), true
	case patches && r.Method == http.MethodPatch && action == "" && given.Inserted == nil:
		return refuseParameter("PropertyMissing", "Inserted"), true
	case patches && r.Method == http.MethodPatch && action == "" && *given.Inserted,
		!patches && r.Method == http.MethodPost && action == insertPath:
		return y.insert(drive, given, faults), true
	case patches && r.Method == http.MethodPatch && action == "",
		!patches && r.Method == http.MethodPost && action == ejectPath:
		return y.setImage(drive, "", faults[faultMediaStuck]), true
	}
	return refuse(http.StatusMethodNotAllowed, "OperationNotAllowed"), true
}

func refuseParameter(message, name string) answer {
	return refuseWith(http.StatusBadRequest, object{
		"MessageId": "Base.1.5." + message, "RelatedProperties": []string{"#/" + name},
	})
}

func refuseWith(status int, message object) answer {
	return answer{status: status, document: object{
		"error": object{"code": message["MessageId"], "@Message.ExtendedInfo": []object{message}},
	}}
}

func (y *System) insert(drive int, given mediaChange, faults map[string]bool) answer {
	y.server.mu.Lock()
	occupied, justEjected := y.image(drive) != "", y.drives.justEjected
	y.drives.justEjected = false
	y.server.mu.Unlock()
	u, err := url.Parse(given.Image)
	switch {
	case faults[faultMediaLicence]:
		return refuseWith(http.StatusForbidden, object{
			"MessageId": "Oem.1.0.NotLicensed", "Message": "This needs the Advanced license.",
		})
	case faults[faultMediaFirstFails] && drive == 1:
		return refuse(http.StatusMethodNotAllowed, "OperationNotAllowed")
	case faults[faultMediaDell] && justEjected:
		return refuse(http.StatusInternalServerError, "InternalError")
	case faults[faultMediaSupermicro] && (given.Inserted != nil || given.WriteProtected != nil):
		return refuse(http.StatusBadRequest, "ActionParameterUnknown")
	case faults[faultMediaProtocol] && given.TransferProtocolType != "HTTP":
		return refuseParameter("ActionParameterMissing", "TransferProtocolType")
	case occupied:
		return refuse(http.StatusConflict, "ResourceInUse")
	case err != nil || u.Scheme != "http" || u.RawQuery != "" || !strings.HasSuffix(u.Path, ".iso") || drive == 0:
		return refuseParameter("ActionParameterValueFormatError", "Image")
	}
	if !faults[faultMediaLazy] {
		if _, err := y.open(given.Image); err != nil {
			return refuse(http.StatusBadRequest, "CouldNotEstablishConnection")
		}
	}
	return y.setImage(drive, given.Image, faults[faultMediaIgnored])
}

func (y *System) setImage(drive int, image string, ignored bool) answer {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	if image == "" && y.image(drive) == "" {
		return refuse(http.StatusBadRequest, "ActionNotSupported")
	}
	if !ignored {
		y.drives.images[drive], y.drives.justEjected, y.version = image, image == "", y.version+1
	}
	if y.server.faults[faultMediaLostReply] {
		return hangUp
	}
	return answer{status: http.StatusNoContent}
}
