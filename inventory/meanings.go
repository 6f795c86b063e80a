package inventory

import (
	"slices"
	"strings"
)

// meaning is what an editor shows for a key of the table that is called what.
func meaning(what, key string) string {
	if text, own := meanings[what][key]; own {
		return text
	}
	switch {
	case what == "a step" && slices.Contains(stepActions, key):
		return (&Step{Kind: StepKind(key)}).kind().meaning
	case what == "defaults", what == "a group":
		what = "a node"
	case what == "a jump host":
		what = "ssh"
	case strings.HasSuffix(what, " pool"):
		what = "a pool"
	}
	return meanings[what][key]
}

var meanings = map[string]map[string]string{
	"a var": {
		"range": "Text with a range, such as 192.0.2.[31-32], which pairs up with the range in the node's name.",
	},
	"notify": {
		"command": "Runs on this machine, in the inventory's folder, once for each event. It reads the event as JSON.",
		"timeout": "How long it may take for one event. Default: 30s.",
	},
	"the inventory": {
		"notify":    "A command that is told of finished runs and, under apply --watch, of changes of state and alerts.",
		"include":   "Files to merge in: paths and patterns, such as racks/*.yaml. Only the main file may have it.",
		"version":   "The format's version.",
		"name":      "Typed to confirm a destructive plan on several nodes. Default: the file's name.",
		"store":     "The folder of records and logs, or a postgres:// URL, which may be a secret. Default: .rackhand/NAME.",
		"jump":      "The jump host, as [USER@]HOST[:PORT] or a map. A list makes a chain, the nearest first.",
		"netboot":   "The network boot service, and what it boots.",
		"workflows": "How nodes are built, checked and torn down, by name.",
		"tasks":     "Steps that rackhand run takes through nodes in waves, by name.",
		"clusters":  "The clusters that nodes may be members of, by name.",
		"pools":     "The load balancers and DNS names that nodes may serve in, by name.",
		"defaults":  "Keys for every node. Its group, then its own keys, are laid over them.",
		"groups":    "Named sets of keys, which a node takes with group.",
		"nodes":     "The servers: each entry is a node, or a range of nodes.",
	},
	"a node": {
		"name":      "Letters, digits, dots, _ and -. A range, such as w[01-20], makes one node for each value.",
		"group":     "A name defined under groups.",
		"address":   "The host name or IP address for SSH, with no port. A range pairs up with the name's.",
		"mac":       "The MAC address that it boots from, or a list of them.",
		"bmc":       "Its BMC: a map, or just the address.",
		"ssh":       "How to log in.",
		"firmware":  "How it boots. Default: uefi.",
		"timeouts":  "How long to wait for each thing.",
		"boot":      "How it boots from the network. Default: by PXE, with Secure Boot off, on a plain switch port.",
		"disk":      "Which disk gets the system. Exactly one must match all that is given.",
		"network":   "A template of cloud-init's network configuration. Default: address on the card that it boots from.",
		"workflow":  "A name defined under workflows.",
		"cluster":   "A name defined under clusters.",
		"member":    "How its cluster knows it.",
		"pools":     "Names defined under pools.",
		"rack":      "Where it stands, for selectors and the console.",
		"slot":      "Its position in the rack. A range pairs up with the name's.",
		"hardware":  "What the machine should be: its serial, BIOS settings and firmware versions.",
		"labels":    "Text for selectors, as in -l KEY=VALUE. null removes an inherited one.",
		"vars":      "Values for templates, and for commands as RACKHAND_VAR_<NAME>. They are not secret.",
		"needs":     "Nodes that must be ready first: names and ranges.",
		"bootstrap": "It creates its cluster, and is torn down once the other members are ready.",
		"absent":    "apply tears it down.",
	},
	"a secret": {
		"env":     "The environment variable that holds it.",
		"file":    "The file that holds it.",
		"command": "A command that prints it, run by sh on this machine.",
		"csv":     "For a node's secret: a sheet with a row that holds the node's serial or name.",
		"column":  "The title of the sheet's column that holds it.",
	},
	"bmc": {
		"address":           "HOST[:PORT] for IPMI; redfish://HOST[:PORT][/redfish/v1/Systems/ID], or redfish+http:// without TLS.",
		"user":              "The login's name; for IPMI at most 16 bytes.",
		"password":          "A secret: text, {env: NAME}, {file: PATH} or {command: TEXT}.",
		"cipher":            "The IPMI cipher suite. Default: 17, then 3.",
		"privilege":         "The IPMI session's level. Default: administrator.",
		"previous_password": "A secret: what the BMC has until rackhand bmc password changes it to password.",
		"kg":                "A secret: IPMI's BMC key, as text or as 0x and hex digits. Default: none.",
		"ca":                "A PEM file of the authorities that may sign a Redfish BMC's certificate. Default: the system's.",
		"fingerprint":       "The SHA-256 of a Redfish BMC's certificate, in place of an authority.",
		"console":           "ipmi or ipmi:PORT: reach a Redfish BMC's serial console over IPMI. Default: none.",
		"insecure":          "Take any certificate from a Redfish BMC.",
	},
	"ssh": {
		"user":        "The login's name. Default: root.",
		"port":        "The SSH server's port. Default: 22.",
		"key":         "The path of a key to offer first. The agent and the keys that ~/.ssh/config names are offered too.",
		"passphrase":  "A secret that opens the key.",
		"password":    "A secret for the login, and on a node for sudo.",
		"sudo":        "Run commands through sudo.",
		"known_hosts": "The file of pinned host keys. Default: ~/.ssh/known_hosts.",
		"config":      "Take HostName, User, Port, ProxyJump and ProxyCommand from ~/.ssh/config, where the inventory is silent.",
		"host_keys":   "accept-new pins a host's key at first contact. A changed key is refused either way. Default: strict.",
	},
	"a jump host": {
		"address": "[USER@]HOST[:PORT], where HOST may be a Host of ~/.ssh/config.",
		"user":    "The login's name. Default: as ssh would choose it.",
		"port":    "The SSH server's port. Default: as ssh would choose it.",
		"relay":   "rackhand on the last hop, which carries IPMI. Default: the one on its PATH.",
	},
	"timeouts": {
		"bmc":    "A request to the BMC. Default: 5s, and 1m for the reply of a Redfish BMC that has taken the connection.",
		"ssh":    "Logging in, and one run of a health check. Default: 15s.",
		"power":  "A change of power state. Default: 2m.",
		"boot":   "The wait for SSH after power-on. Default: 15m.",
		"step":   "A workflow step. Default: 30m.",
		"health": "The wait for health checks to pass. Default: 5m.",
		"drain":  "The wait for traffic to leave. Default: 5m.",
	},
	"hardware": {
		"serial":   "Its serial number. A machine with another is refused.",
		"bios":     "BIOS attributes, named as its Redfish BMC names them. apply changes them.",
		"firmware": "Versions by component. A difference is reported, and nothing is flashed.",
	},
	"member": {
		"name":    "Its name in the cluster. Default: the node's.",
		"address": "Its address in the cluster. Default: the node's.",
		"role":    "A worker has no vote. Default: voter, but worker in Kubernetes.",
	},
	"boot": {
		"via":    "PXE, UEFI HTTP boot, or the BMC's virtual media. Default: pxe.",
		"secure": "The machine has Secure Boot on, so it is given signed boot programs.",
		"vlan":   "The tag, where the switch port carries that network tagged.",
		"bond":   "The mode of a bond of all the cards in mac. 802.3ad is LACP.",
	},
	"disk": {
		"serial":     "Its serial number.",
		"wwn":        "Its World Wide Name.",
		"path":       "Its device, such as one under /dev/disk/by-path.",
		"model":      "Its model.",
		"min_size":   "Its least size, such as 200GB.",
		"max_size":   "Its greatest size, such as 1TiB.",
		"rotational": "true for a spinning disk, false for a solid-state one.",
		"mirror":     "The two disks of a software RAID 1, each with hints of its own.",
	},
	"a disk of mirror": {
		"serial":     "Its serial number.",
		"wwn":        "Its World Wide Name.",
		"path":       "Its device, such as one under /dev/disk/by-path.",
		"model":      "Its model.",
		"min_size":   "Its least size, such as 200GB.",
		"max_size":   "Its greatest size, such as 1TiB.",
		"rotational": "true for a spinning disk, false for a solid-state one.",
	},
	"netboot": {
		"interface": "This machine's interface on the servers' network.",
		"listen":    "The IPv4 address to serve on. Default: the interface's.",
		"mode":      "proxy: beside the site's DHCP server (the default). dhcp: in its place. external: TFTP and HTTP only.",
		"ports":     "Other ports than the usual.",
		"ipxe":      "The folder of iPXE's boot programs.",
		"subnets":   "The networks that nodes boot on.",
		"profiles":  "What can be booted, by name.",
	},
	"ports": {
		"dhcp":  "DHCP's port. Default: 67.",
		"proxy": "Proxy DHCP's port. Default: 4011.",
		"tftp":  "TFTP's port. Default: 69.",
		"http":  "HTTP's port. Default: 8069.",
	},
	"a subnet": {
		"cidr":    "The network, such as 192.0.2.0/24.",
		"gateway": "Its router.",
		"dns":     "Its name servers.",
	},
	"a profile": {
		"kernel":  "The kernel's file.",
		"initrd":  "The initrd's file, or a list of them.",
		"cmdline": "The kernel's command line.",
		"answer":  "The template of an answer file, for a distribution's own installer.",
	},
	"a workflow": {
		"requires":  "The least hardware.",
		"provision": "Steps that build the node, in order.",
		"configure": "Steps that run after provision, and again whenever anything in them changes.",
		"rollout":   "The pace at which a change to configure reaches nodes that are in service.",
		"health":    "Checks that must all pass for the node to be ready.",
		"teardown":  "Steps that run after the node has left its cluster, before it is powered off.",
	},
	"rollout": {
		"max_unavailable": "How many nodes a wave may hold: N or N%. Default: 25%.",
		"canary":          "How many nodes go first. A failure among them stops the rollout. Default: 1.",
		"pause":           "How long the canary must stay healthy before the others go. Default: 0s.",
		"drain":           "Take each node out of its pools, and move its work off, first. Default: false.",
	},
	"a task": {
		"drain": "Take each node out of its pools, and move its work off, first. Default: true.",
		"order": "Which nodes go first. Default: workers-first.",
		"steps": "What is done on each node, in order.",
	},
	"a secret from a node": {
		"node":    "The node on which command runs, in place of this machine.",
		"command": "A command that prints the secret.",
	},
	"requires": {
		"cpus":   "The least number of processors.",
		"memory": "The least memory, such as 4GiB.",
	},
	"a step": {
		"use":        "The workflow, or in a task the task, whose steps of this section take this step's place.",
		"when":       "A command that must succeed on the node, or the step is skipped.",
		"env":        "Secrets for the step, by the name of their variable. A template sees them as .Env.",
		"name":       "What plans and logs call the step.",
		"timeout":    "How long it may take. Default: the node's timeouts.step.",
		"retries":    "Further tries after a failure. Default: 0.",
		"on_failure": "unhealthy is for a failure that may pass by itself. Default: error.",
	},
	"upload": {
		"from":     "A file on this machine.",
		"to":       "The file on the node.",
		"mode":     "Its permissions, in octal. Default: 0644.",
		"template": "Render the file as a Go template.",
		"owner":    "USER or USER:GROUP. Default: the login, or root with sudo.",
	},
	"wipe": {
		"disks":  "The system's disk, or all disks.",
		"method": "Erase each drive by the strongest method that it has, and verify that.",
	},
	"write_image": {
		"source": "A file, or an http or https URL.",
		"sha256": "The source's SHA-256, which a URL must have.",
	},
	"a health check": {
		"run":     "A command that must succeed on the node.",
		"unit":    "A systemd unit that must be active.",
		"name":    "What status calls the check.",
		"timeout": "How long one run may take. Default: the node's timeouts.ssh.",
	},
	"an etcd cluster": {
		"client_port": "The members' port for clients. Default: 2379.",
		"peer_port":   "The members' port for each other. Default: 2380.",
		"tls":         "The files with which rackhand connects. Default: plain HTTP.",
		"auth":        "The login, where etcd has authentication on.",
		"data_dir":    "etcd's folder on the node. Default: /var/lib/etcd/default.",
		"start":       "Starts etcd on the node. The default suits the distributions' systemd unit.",
		"stop":        "Stops etcd on the node.",
		"reset":       "Sets stale data aside before a node joins again.",
	},
	"auth": {
		"user":     "A user that has etcd's role root.",
		"password": "A secret: that user's password.",
	},
	"tls": {
		"ca":   "The PEM file of the cluster's authority.",
		"cert": "The client certificate's file.",
		"key":  "The file of that certificate's key.",
	},
	"a kubernetes cluster": {
		"kubeconfig": "The kubeconfig file on this machine.",
		"context":    "The kubeconfig's context to use. Default: its current one.",
		"etcd":       "The name of the etcd cluster that is stacked on its control plane.",
		"create":     "Has rackhand create the cluster with kubeadm. Default: it is made by hand.",
		"drain":      "Which pods may be evicted though their data goes with them.",
		"data_dir":   "Kubernetes' folder on the node. Default: /etc/kubernetes.",
		"join":       "Joins the node, and runs there. The default suits kubeadm.",
		"reset":      "Undoes a join, and runs on the node. The default suits kubeadm.",
	},
	"create": {
		"endpoint": "HOST:PORT of the API, which must lead to the control-plane nodes. Default port: 6443.",
		"config":   "A file of kubeadm's configuration, to which rackhand adds the endpoint and the node.",
		"then":     "Steps that run on the first control-plane node before any other joins, such as for the CNI.",
	},
	"drain": {
		"delete_emptydir": "Evict pods that have emptyDir volumes.",
		"delete_unowned":  "Evict pods that no controller would make again.",
		"skip_wait":       "Don't wait for the evicted pods' replacements to be ready.",
	},
	"a script cluster": {
		"members":     "A command that lists the members.",
		"join":        "A command that adds the node.",
		"leave":       "A command that removes a member.",
		"drain":       "A command that moves work off the node.",
		"undrain":     "A command that lets work back on the node.",
		"start":       "A command that starts the service on the node.",
		"stop":        "A command that stops the service on the node.",
		"min_members": "How many healthy voters must be left. Default: a majority.",
	},
	"a pool": {
		"on":      "The node that the pool lives on. Default: this machine.",
		"socket":  "HAProxy's admin socket: a path, or HOST:PORT.",
		"options": "More options for a server that is added at run time, such as send-proxy.",
		"backend": "The backend, whose servers are named after the nodes.",
		"port":    "The port on which the nodes serve.",
		"file":    "The hosts file to write.",
		"name":    "The DNS name that leads to the nodes.",
		"ttl":     "How long clients may keep an address, and so how long a drain waits.",
		"reload":  "A command that has the name server read the file again.",
		"server":  "The name server that takes updates, as HOST[:PORT].",
		"zone":    "The zone that the name is in.",
		"tsig":    "The key that signs updates.",
		"list":    "A command that lists who is in the pool.",
		"add":     "A command that puts a node in.",
		"remove":  "A command that takes a node out.",
	},
	"tsig": {
		"name":      "The key's name.",
		"algorithm": "Its algorithm. Default: hmac-sha256.",
		"secret":    "A secret: the key, in base64.",
	},
}
