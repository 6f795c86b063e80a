//go:build metal

package metal

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	systemPath = "/redfish/v1/Systems/1"
	drivePath  = systemPath + "/VirtualMedia/CD"
)

// virtualCD is a BMC's virtual drive. QEMU itself reads the image by HTTP ranges, as the machine asks for sectors.
type virtualCD struct {
	mu    sync.Mutex
	image string
	next  bool // the next boot is from the CD
}

// CD returns the URL of the image in the virtual drive, or "".
func (m *Machine) CD() string {
	m.cd.mu.Lock()
	defer m.cd.mu.Unlock()
	return m.cd.image
}

// cdOptions gives QEMU the drive for the boot that begins now.
func (m *Machine) cdOptions() []string {
	m.cd.mu.Lock()
	defer m.cd.mu.Unlock()
	drive, device := "if=none,id=medium,media=cdrom,readonly=on", "scsi-cd,id=cd,drive=medium"
	if m.cd.image != "" {
		drive += ",format=raw,file.driver=http,file.timeout=60,file.url=" + m.cd.image
	}
	if m.cd.next {
		device += ",bootindex=1"
	}
	m.cd.next = false
	return []string{
		"-qmp", "unix:" + m.path("qmp") + ",server=on,wait=off",
		"-device", "virtio-scsi-pci", "-drive", drive, "-device", device,
	}
}

// serveRedfish gives the BMC as much Redfish, on port 80 and with no check of the login, as power and virtual media take.
func (m *Machine) serveRedfish(address string) {
	t := m.network.t
	mux := http.NewServeMux()
	show := func(path string, document func() string) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document()) })
	}
	list := func(path, member string) {
		show(path, func() string { return fmt.Sprintf(`{"Members": [{"@odata.id": %q}]}`, member) })
	}
	show("/redfish/v1/{$}", func() string { return `{"RedfishVersion": "1.15.0"}` })
	list("/redfish/v1/Systems", systemPath)
	list(systemPath+"/VirtualMedia", drivePath)
	show(systemPath, func() string {
		return fmt.Sprintf(`{"UUID": %q, "SerialNumber": %q, "PowerState": %q, "Boot": {},
			"VirtualMedia": {"@odata.id": "%[4]s/VirtualMedia"},
			"Actions": {"#ComputerSystem.Reset": {"target": "%[4]s/Reset"}}}`,
			m.BMC.UUID, m.BMC.Serial, map[bool]string{true: "On", false: "Off"}[m.BMC.Power()], systemPath)
	})
	show(drivePath, func() string {
		return fmt.Sprintf(`{"MediaTypes": ["CD"], "Image": %q, "Inserted": %t, "Actions": {
			"#VirtualMedia.InsertMedia": {"target": "%[3]s/Insert"}, "#VirtualMedia.EjectMedia": {"target": "%[3]s/Eject"}}}`,
			m.CD(), m.CD() != "", drivePath)
	})
	for _, pattern := range []string{
		"PATCH " + systemPath, "POST " + systemPath + "/Reset",
		"POST " + drivePath + "/Insert", "POST " + drivePath + "/Eject",
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !assert.NoError(t, m.change(r), pattern) {
				w.WriteHeader(http.StatusBadRequest)
			}
		})
	}
	listener, err := net.Listen("tcp", address+":80")
	require.NoError(t, err)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with the test
	t.Cleanup(func() { server.Close() })
}

func (m *Machine) change(r *http.Request) error {
	var given struct {
		ResetType, Image string
		Boot             struct{ BootSourceOverrideTarget string }
	}
	if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
		return err
	}
	if given.ResetType != "" {
		m.BMC.SetPower(given.ResetType == "On")
		return nil
	}
	m.cd.mu.Lock()
	defer m.cd.mu.Unlock()
	if r.Method == http.MethodPatch {
		m.cd.next = given.Boot.BootSourceOverrideTarget == "Cd"
		return nil
	}
	m.cd.image = given.Image
	switch {
	case !m.BMC.Power(): // there is no QEMU, and the next one starts with it
		return nil
	case given.Image == "":
		return m.qmp(`{"execute": "eject", "arguments": {"id": "cd", "force": true}}`)
	}
	return fmt.Errorf("%s was inserted while the old system could read it", given.Image)
}

// qmp has the running QEMU carry out a command.
func (m *Machine) qmp(command string) error {
	conn, err := net.Dial("unix", m.path("qmp"))
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintln(conn, `{"execute": "qmp_capabilities"}`, command)
	for replies, answered := json.NewDecoder(conn), 0; answered < 2; {
		var reply struct{ Return, Error json.RawMessage } // or else a greeting, or an event
		if err := replies.Decode(&reply); err != nil {
			return err
		}
		if reply.Error != nil {
			return fmt.Errorf("QEMU refused %s: %s", command, reply.Error)
		}
		if reply.Return != nil {
			answered++
		}
	}
	return nil
}
