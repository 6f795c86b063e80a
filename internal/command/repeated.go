package command

import "strings"

// Repeated is the value of a flag that may be given more than once. pflag's StringArray takes 4 KB to show that it is
// empty, and the flags of all commands are made at each start.
type Repeated []string

// Set adds a value.
func (r *Repeated) Set(value string) error {
	*r = append(*r, value)
	return nil
}

func (r *Repeated) String() string { return strings.Join(*r, ",") }

// Type is the name by which shell completion knows to offer the flag again.
func (*Repeated) Type() string { return "stringArray" }
