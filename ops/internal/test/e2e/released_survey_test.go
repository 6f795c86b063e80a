package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// A survey collects, as lines of a baseline, what a script can depend on. It knows rackhand only as a program.
type survey struct {
	*labSite
	facts []string
}

func (s *survey) add(subject, fact string) { s.facts = append(s.facts, subject+": "+fact) }

var (
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  +(.*)$`)
	helpDefault = regexp.MustCompile(`\(default "?(\d+)"?\)$`)
)

// commands notes the flags of a command, and of all those under it.
func (s *survey) commands(words ...string) {
	name := strings.Join(append([]string{"rackhand"}, words...), " ")
	help := s.run(0, append(slices.Clone(words), "--help")...)
	for _, match := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long, value, usage := match[1], match[2], match[3], match[4]
		subject := name + " " + long
		if value == "" {
			s.add(subject, "takes no value")
		} else {
			s.add(subject, "takes a value")
		}
		if short != "" {
			s.add(subject, "is also "+short)
		}
		if number := helpDefault.FindStringSubmatch(usage); number != nil {
			s.add(subject, "is "+number[1]+" by default")
		}
	}
	if !strings.Contains(help, name+" [command]") {
		return
	}
	// Completion lists each command with a tab and its description.
	offers := s.start(slices.Concat([]string{"__complete"}, words, []string{""})...).exits(0).stdout.String()
	for line := range strings.Lines(offers) {
		child, _, described := strings.Cut(line, "\t")
		if described {
			s.commands(append(slices.Clone(words), child)...)
		}
	}
}

// inventoryKeys notes what the schema allows, and how a release's inventories are understood, defaults included.
func (s *survey) inventoryKeys(everyKey string) {
	var root jsonSchema
	require.NoError(s.t, json.Unmarshal([]byte(s.start("schema").exits(0).stdout.String()), &root))
	s.schemaKeys("inventory ", &root)

	write(s.t, s.path("every-key.yaml"), read(s.t, everyKey))
	write(s.t, s.path("bare.yaml"), "nodes: [{name: n1, address: 192.0.2.1, bmc: 192.0.2.2}]\n")
	s.values("validate -i every-key.yaml --json")
	s.values("validate -i bare.yaml --json")
}

type jsonSchema struct {
	Type                 []string
	Enum                 []json.RawMessage
	Required             []string
	Properties           map[string]*jsonSchema
	AdditionalProperties *jsonSchema
	Items, Then          *jsonSchema
	OneOf, AnyOf, AllOf  []*jsonSchema
}

// UnmarshalJSON also takes the schemas "true" and "false", which have no keys.
func (s *jsonSchema) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	type plain jsonSchema
	return json.Unmarshal(data, (*plain)(s))
}

func (s *survey) schemaKeys(path string, at *jsonSchema) {
	if at == nil {
		return
	}
	for _, kind := range at.Type {
		s.add(path, "takes "+kind)
	}
	for _, value := range at.Enum {
		s.add(path, "takes "+string(value))
	}
	for key, child := range at.Properties {
		if len(at.Type) > 0 && !slices.Contains(at.Required, key) {
			s.add(path+"."+key, "may be left out")
		}
		s.schemaKeys(path+"."+key, child)
	}
	s.schemaKeys(path+".*", at.AdditionalProperties)
	s.schemaKeys(path+"[]", at.Items)
	for _, form := range slices.Concat(at.OneOf, at.AnyOf, at.AllOf, []*jsonSchema{at.Then}) {
		s.schemaKeys(path, form)
	}
}

// call runs a command line in the site's folder, and notes its exit code.
func (s *survey) call(line string) *process {
	inFolder := s.site
	inFolder.wrap = []string{"env", "--chdir", s.path("")}
	p := inFolder.start(strings.Fields(line)...)
	<-p.ended
	s.t.Logf("rackhand %s\n%.1500s", line, p.stderr.String())
	s.add("rackhand "+line, fmt.Sprint("exits with ", p.cmd.ProcessState.ExitCode()))
	return p
}

// try is call that also notes the fields of any JSON, and returns all that was printed.
func (s *survey) try(line string) string {
	p := s.call(line)
	if strings.Contains(line, "--json") {
		s.fields(line, p.stdout.String())
	}
	return p.output()
}

// fields notes the type of each field. An event's fields go under its own type.
func (s *survey) fields(line, output string) {
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var document map[string]any
		require.NoError(s.t, decoder.Decode(&document), line)
		event, _ := document["type"].(string)
		if event == "progress" {
			continue // whether there is any depends on the machine's speed
		}
		walkJSON(event, document, false, func(path string, value any) {
			s.add("rackhand "+line+" "+path, "is "+jsonType(value))
		})
	}
}

// values is try that also notes the values of those keys, or of all if none is named.
func (s *survey) values(line string, keys ...string) {
	output := s.call(line).stdout.String()
	s.fields(line, output)
	var document any
	require.NoError(s.t, json.Unmarshal([]byte(strings.ReplaceAll(output, s.path(""), "SITE")), &document), line)
	walkJSON("", document, true, func(path string, value any) {
		key, _, _ := strings.Cut(path[strings.LastIndex(path, ".")+1:], "[")
		single := jsonType(value) != "an object" && jsonType(value) != "a list"
		if single && (len(keys) == 0 || slices.Contains(keys, key)) {
			s.add("rackhand "+line+" "+path, fmt.Sprintf("= %#v", value))
		}
	})
}

// walkJSON visits every value. Unless numbered, the items of a list share one path.
func walkJSON(path string, value any, numbered bool, visit func(path string, value any)) {
	if path != "" {
		visit(path, value)
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			walkJSON(path+"."+key, child, numbered, visit)
		}
	case []any:
		for i, item := range value {
			index := "[]"
			if numbered {
				index = fmt.Sprintf("[%d]", i)
			}
			walkJSON(path+index, item, numbered, visit)
		}
	}
}

func jsonType(value any) string {
	switch value.(type) {
	case map[string]any:
		return "an object"
	case []any:
		return "a list"
	case string:
		return "a string"
	case float64:
		return "a number"
	case bool:
		return "true or false"
	}
	return "null"
}
