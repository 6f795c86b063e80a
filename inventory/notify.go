package inventory

import "time"

// Notify is the command on this machine that is told of finished runs, changes of state and alerts.
type Notify struct {
	Command string
	// Timeout is how long it may take for one event.
	Timeout time.Duration
}

var notifyKeys = table[Notify]{what: "notify", blank: Notify{Timeout: 30 * time.Second}, keys: []key[Notify]{
	field("command", command, func(n *Notify) *string { return &n.Command }).required(),
	field("timeout", timeout, func(n *Notify) *time.Duration { return &n.Timeout }),
}}
