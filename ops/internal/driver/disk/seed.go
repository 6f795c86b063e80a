package disk

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
)

// SeedInput is what a seed needs besides the inventory's node.
type SeedInput struct {
	InstanceID     string
	AuthorizedKeys []string
	BootMAC        string
	Subnet         *inventory.Subnet // may be nil
}

// Seed is what cloud-init reads at a new system's first boot.
type Seed struct {
	// HostKey is the public half of the system's SSH host key, as in authorized_keys.
	HostKey string
	// files is a function so that no way of printing a Seed shows the private half.
	files func() []file
}

type metaData struct {
	InstanceID string `yaml:"instance-id"`
	Hostname   string `yaml:"local-hostname"`
}

type userData struct {
	Hostname       string `yaml:"hostname"`
	ManageEtcHosts string `yaml:"manage_etc_hosts"`
	Locale         bool   `yaml:"locale"`
	Users          []user `yaml:"users"`
	DisableRoot    bool   `yaml:"disable_root"`
	Passwords      bool   `yaml:"ssh_pwauth"`
	// With keys given, cloud-init deletes the image's own and generates none.
	DeleteKeys bool              `yaml:"ssh_deletekeys"`
	HostKeys   map[string]string `yaml:"ssh_keys"`
	SSH        struct {
		Print bool `yaml:"emit_keys_to_console"`
	} `yaml:"ssh"`
	NoFingerprints bool        `yaml:"no_ssh_fingerprints"`
	WriteFiles     []writeFile `yaml:"write_files,omitempty"`
	Commands       []string    `yaml:"runcmd,omitempty"`
}

type user struct {
	Name  string   `yaml:"name"`
	Shell string   `yaml:"shell,omitempty"`
	Sudo  string   `yaml:"sudo,omitempty"`
	Keys  []string `yaml:"ssh_authorized_keys"`
}

type writeFile struct {
	Path    string `yaml:"path"`
	Content string `yaml:"content"`
}

// movePort covers the systems where the setting isn't enough: SELinux must allow the port,
// and a socket unit may hold the old one.
const movePort = `if command -v semanage >/dev/null; then semanage port -a -t ssh_port_t -p tcp %d; fi
if systemctl is-active -q ssh.socket; then systemctl disable --now ssh.socket; systemctl enable ssh.service; systemctl restart ssh.service
else systemctl start ssh.service || systemctl start sshd.service; fi || true
`

// NewSeed makes a seed with a new host key.
func NewSeed(n *inventory.Node, in SeedInput) (Seed, error) {
	if in.InstanceID == "" || len(in.AuthorizedKeys) == 0 {
		return Seed{}, errors.New("a first-boot seed needs an instance ID and an SSH key to log in with")
	}
	network, err := networkConfig(n, in)
	if err != nil {
		return Seed{}, err
	}
	public, private, err := newHostKey()
	if err != nil {
		return Seed{}, fmt.Errorf("make a host key: %w", err)
	}
	config := newUserData(n, in.AuthorizedKeys)
	config.HostKeys = map[string]string{"ed25519_private": private, "ed25519_public": public}
	meta, metaErr := encode("", metaData{in.InstanceID, n.Name})
	users, err := encode("#cloud-config\n", config)
	if err := errors.Join(metaErr, err); err != nil {
		return Seed{}, err
	}
	if len(meta)+len(users)+len(network) > mib {
		return Seed{}, errors.New("the first-boot seed is over 1 MiB; shorten the node's network template")
	}
	files := []file{{"meta-data", meta}, {"user-data", users}, {"network-config", network}}
	return Seed{HostKey: public, files: func() []file { return files }}, nil
}

func newUserData(n *inventory.Node, keys []string) userData {
	login := user{Name: cmp.Or(n.SSH.User, "root"), Keys: keys}
	config := userData{
		Hostname: n.Name, ManageEtcHosts: "localhost", DisableRoot: login.Name != "root",
		DeleteKeys: true, NoFingerprints: true,
	}
	var sshd string
	if login.Name == "root" {
		sshd = "PermitRootLogin prohibit-password\n"
	} else {
		login.Shell = "/bin/bash"
	}
	if n.SSH.Sudo {
		login.Sudo = "ALL=(ALL) NOPASSWD:ALL"
	}
	if port := cmp.Or(n.SSH.Port, 22); port != 22 {
		sshd += fmt.Sprintf("Port %d\n", port)
		config.Commands = []string{fmt.Sprintf(movePort, port)}
	}
	if sshd != "" {
		config.WriteFiles = []writeFile{{"/etc/ssh/sshd_config.d/10-rackhand.conf", sshd}}
	}
	config.Users = []user{login}
	return config
}

func newHostKey() (public, private string, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", "", err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return "", "", err
	}
	text, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return "", "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))),
		string(pem.EncodeToMemory(text)), nil
}

func encode[Document any](header string, document Document) ([]byte, error) {
	out := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return out.Bytes(), err
}
