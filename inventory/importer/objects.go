package importer

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

// An object is a Kubernetes resource.
type object struct {
	*value
	objectID
	namespace string
	used      bool
}

type objectID struct{ kind, name string }

const rufioMachine = "Machine.bmc.tinkerbell.org"

func (c *converter) addObject(doc *value) {
	kind := doc.get("kind").str()
	if strings.HasSuffix(kind, "List") {
		for _, item := range doc.get("items").list() {
			c.addObject(item)
		}
		return
	}
	// Cluster API has a Machine too.
	if api := doc.get("apiVersion").str(); kind == "Machine" && strings.HasPrefix(api, "bmc.tinkerbell.org/") {
		kind = rufioMachine
	}
	o := &object{
		value: doc, objectID: objectID{kind, doc.get("metadata", "name").str()},
		namespace: doc.get("metadata", "namespace").str(),
	}
	if kind == "Secret" || kind == rufioMachine {
		if !c.countValues(doc.place, len(c.objects[o.objectID])) {
			return
		}
		for _, other := range c.objects[o.objectID] {
			if other.namespace == o.namespace {
				c.fail(doc.place, "keep one", "this %s has the name of the one at %s:%d", kind, other.file, other.line)
			}
		}
		c.objects[o.objectID] = append(c.objects[o.objectID], o)
	}
	c.manifest = append(c.manifest, o)
}

// checkKinds refuses resources of which none is a server or belongs to one, unless other files have servers.
func (c *converter) checkKinds() {
	known := func(o *object) bool {
		return slices.Contains([]string{"Hardware", "BareMetalHost", "Secret", rufioMachine}, o.objectID.kind)
	}
	if len(c.hosts) == 0 && len(c.manifest) > 0 && !slices.ContainsFunc(c.manifest, known) {
		c.failFormat(c.manifest[0].place, ": the kind "+showKey(c.manifest[0].objectID.kind)+" is not one that it reads")
	}
}

func (c *converter) readObjects() {
	for _, o := range c.manifest {
		if c.failure != nil {
			return
		}
		if o.objectID.kind != "Hardware" && o.objectID.kind != "BareMetalHost" {
			continue
		}
		o.used = true
		h := c.newHost(o.place, o.get("metadata", "name"))
		h.setLabels(o.get("metadata", "labels"), "=")
		if o.objectID.kind == "Hardware" {
			h.readHardware(o)
		} else {
			h.readBareMetalHost(o)
		}
	}
	for _, o := range c.manifest {
		switch {
		case !o.used:
			c.leave(o.file, "each "+showKey(o.objectID.kind)+" that no server uses")
		case o.objectID.kind != "Secret":
			c.leftovers(o.value, "")
		}
	}
}

// find returns the object that a host refers to, or says that it is missing.
// A manifest with no namespace takes whichever it is applied to, so it matches any.
func (h *host) find(kind string, name *value, namespace, lost string) *object {
	if name.empty() {
		return nil
	}
	candidates := h.c.objects[objectID{kind, name.str()}]
	if !h.c.countValues(name.place, len(candidates)) {
		return nil
	}
	var loose []*object
	for _, o := range candidates {
		if o.namespace == namespace {
			loose = []*object{o}
			break
		}
		if o.namespace == "" || namespace == "" {
			loose = append(loose, o)
		}
	}
	if len(loose) == 1 {
		loose[0].used = true
		return loose[0]
	}
	kind, _, _ = strings.Cut(kind, ".")
	why := "is missing"
	if len(loose) > 1 {
		why = "is in several namespaces"
	}
	h.c.note(h, name.place, "import the file that has it too", "the %s %s %s, so %s was left out",
		kind, showKey(name.str()), why, lost)
	return nil
}

// readSecret sets the BMC's login. Metal3 trims white space from it, and Tinkerbell doesn't.
func (h *host) readSecret(name *value, namespace string, trim bool) {
	secret := h.find("Secret", name, namespace, "the BMC's login")
	if secret == nil {
		return
	}
	entry := func(name string) *value {
		plain, encoded := secret.get("stringData", name), secret.get("data", name)
		v := cmp.Or(plain, encoded)
		switch {
		case v.empty():
			h.c.note(h, secret.place, byHand, "its Secret has no %s", name)
			return nil
		case secret.peek("sops") != nil:
			return &value{place: v.place, text: v.text, opaque: "is encrypted"}
		case !h.usable("the Secret's "+name, v):
			return nil
		case plain == nil:
			decoded, err := base64.StdEncoding.DecodeString(v.str())
			if err != nil {
				return &value{place: v.place, text: v.text, opaque: "is not base64"}
			}
			v = v.with(string(decoded))
		}
		if trim {
			return v.with(v.str())
		}
		return v
	}
	h.set(bmcUser, entry("username"))
	h.setSecret(bmcPassword, entry("password"))
}
