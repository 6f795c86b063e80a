package lab

import (
	"bytes"
	"cmp"
	_ "embed" // for the default workflows
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"
	"gopkg.in/yaml.v3"
)

//go:embed default.yaml
var defaultSections string

const header = `version: 1
name: lab
defaults:
  bmc: {user: ` + bmcUser + `, password: {file: bmc-password}%s}
  ssh: {user: root, port: %d, key: id_ed25519, known_hosts: known_hosts}
  timeouts: {bmc: 3s, ssh: 10s, power: 20s, boot: %s, step: 1m, health: 30s, drain: 30s}
`

// DefaultNodes returns the default rack with this many workers: cp1 to cp3 in the group "control"
// and w01 onwards in the group "workers", spread over three racks, all off and blank.
// The last rack's workers have Redfish.
func DefaultNodes(workers int) []Node {
	racks := []string{"a1", "a2", "a3"}
	var nodes []Node
	control := fmt.Sprint("group: control, slot: ", (workers+len(racks)-1)/len(racks)+2) // above the workers and a gap
	for i, rack := range racks {
		nodes = append(nodes, Node{Name: fmt.Sprintf("cp%d", i+1), Rack: rack, Keys: control, Blank: true})
	}
	digits := max(2, len(strconv.Itoa(workers)))
	slots := map[string]int{}
	for i := range workers {
		rack := racks[i*len(racks)/workers]
		slots[rack]++
		nodes = append(nodes, Node{
			Name: fmt.Sprintf("w%0*d", digits, i+1), Rack: rack, Keys: fmt.Sprint("group: workers, slot: ", slots[rack]),
			Blank: true, Redfish: rack == "a3",
		})
	}
	return nodes
}

// defaultsFor returns the default sections, with the steps that install and wipe if a node needs them.
func defaultsFor(nodes []Node) string {
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Blank }) {
		return defaultSections
	}
	const provision, afterTeardown, step = "    provision:\n", "  control:\n", "      - "
	install := step + "netboot: installer\n" + step + "write_image: " + imageFile + "\n" + step + "boot: disk\n"
	wipe := step + "netboot: installer\n" + step + "wipe: os\n"
	return strings.NewReplacer(provision, provision+install, afterTeardown, wipe+afterTeardown).Replace(defaultSections)
}

// writeInventory writes the inventory and the files that it names.
func (r *Rack) writeInventory(config Config, keys *credentials) error {
	imageSum, err := r.writeBootFiles()
	if err != nil {
		return err
	}
	text, err := r.inventory(config, imageSum)
	if err != nil {
		return err
	}
	var knownHosts strings.Builder
	for _, n := range config.Nodes {
		if m := r.machines[n.Name]; !n.Blank {
			fmt.Fprintln(&knownHosts, knownhosts.Line([]string{hostPort(m.address, r.network.ssh)}, m.host.HostKey()))
		}
	}
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(r.dir, name), content, 0o600)
	}
	if config.Demo {
		if err := errors.Join(write(demoTemplate, chronyTemplate), write(demoScript, upgradeScript)); err != nil {
			return err
		}
	}
	return errors.Join(
		write("known_hosts", []byte(knownHosts.String())),
		write("id_ed25519", keys.private),
		write("bmc-password", []byte(keys.bmcPassword+"\n")),
		write("motd", []byte("This node is part of rackhand's lab.\n")),
		os.WriteFile(r.Inventory(), text, 0o600))
}

func (r *Rack) inventory(config Config, imageSum string) ([]byte, error) {
	ca := ""
	if r.redfish.authority != nil {
		ca = ", ca: " + authorityFile
	}
	top, err := parseMapping(fmt.Sprintf(header, ca, r.network.ssh,
		bootTimeout+config.BootTime.Round(bootTimeout)) + r.network.netbootSection())
	if err != nil {
		return nil, err
	}
	ports := fmt.Sprintf("client_port: %d, peer_port: %d", r.network.etcdClient, r.network.etcdPeer)
	sections := strings.Replace(cmp.Or(config.Extra, defaultsFor(config.Nodes)),
		"client_port: 2379, peer_port: 2380", ports, 1)
	sections = strings.ReplaceAll(sections, "write_image: "+imageFile,
		fmt.Sprintf("write_image: {source: %s, sha256: %q}", imageFile, imageSum))
	extra, err := parseMapping(sections)
	if err != nil {
		return nil, fmt.Errorf("the lab's extra YAML: %w", err)
	}
	merge(top, extra)
	if config.Demo {
		demo, err := parseMapping(demoSections)
		if err != nil {
			return nil, err
		}
		merge(top, demo)
	}

	nodes := &yaml.Node{Kind: yaml.SequenceNode}
	for _, n := range config.Nodes {
		m := r.machines[n.Name]
		bmcKeys := fmt.Sprintf("address: %q", m.bmcAddress)
		if n.FactoryPassword != "" {
			key, err := r.writeFactoryPassword(n)
			if err != nil {
				return nil, err
			}
			bmcKeys += ", " + key
		}
		keys := fmt.Sprintf("name: %s, address: %s, bmc: {%s}", n.Name, m.address, bmcKeys)
		keys += fmt.Sprintf(", mac: %q", m.mac)
		if disks := n.disks(); len(disks) > 0 {
			keys += fmt.Sprintf(", disk: {serial: %q}", disks[0].Serial)
		}
		if n.Rack != "" {
			keys += fmt.Sprintf(", rack: %q", n.Rack)
		}
		entry, err := parseMapping("{" + keys + "}")
		more, moreErr := parseMapping("{" + n.Keys + "}")
		if err := errors.Join(err, moreErr); err != nil {
			return nil, fmt.Errorf("the keys of %s: %w", n.Name, err)
		}
		merge(entry, more)
		nodes.Content = append(nodes.Content, entry)
	}
	// Last, so that a node can be added by appending a line.
	top.Content = append(top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "nodes"}, nodes)

	out := bytes.NewBufferString("# Written by rackhand-lab. The addresses hold only while that lab runs.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(top), encoder.Close())
	return out.Bytes(), err
}

func parseMapping(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("want keys and values")
	}
	return document.Content[0], nil
}

// merge lays one mapping over another, key by key.
func merge(base, over *yaml.Node) {
next:
	for i := 0; i < len(over.Content); i += 2 {
		key, value := over.Content[i], over.Content[i+1]
		for j := 0; j < len(base.Content); j += 2 {
			if base.Content[j].Value != key.Value {
				continue
			}
			// A secret is one value, though it is spelled as a mapping.
			if old := base.Content[j+1]; old.Kind == yaml.MappingNode && value.Kind == yaml.MappingNode &&
				!strings.HasSuffix(key.Value, "password") {
				merge(old, value)
			} else {
				base.Content[j+1] = value
			}
			continue next
		}
		base.Content = append(base.Content, key, value)
	}
}
