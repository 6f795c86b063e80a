// Package account is the user of a lab's BMC. IPMI and Redfish share it, as they do on real ones.
package account

import "sync"

// lockOutAfter is how many failed logins in a row Supermicro allows.
const lockOutAfter = 3

// Account is a password, and the failed logins since the last good one. It is safe for concurrent use.
type Account struct {
	mu         sync.Mutex
	password   string
	mustChange bool
	changes    int
	failures   int
}

// New returns an account. With mustChange, Redfish allows nothing but a change of the password.
func New(password string, mustChange bool) *Account {
	return &Account{password: password, mustChange: mustChange}
}

// State is an account at one instant.
type State struct {
	Password   string
	MustChange bool
	// Changes counts how often the password was set. Failures counts the failed logins since the last good one.
	Changes, Failures int
}

// TooManyFailures reports whether a BMC that locks its users out would have done so.
func (s State) TooManyFailures() bool { return s.Failures >= lockOutAfter }

// State returns how the account stands.
func (a *Account) State() State {
	a.mu.Lock()
	defer a.mu.Unlock()
	return State{a.password, a.mustChange, a.changes, a.failures}
}

// SetPassword changes the password, which meets any demand for that.
func (a *Account) SetPassword(password string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.password, a.mustChange = password, false
	a.changes++
}

// Reset gives it a factory password, which must be changed.
func (a *Account) Reset(password string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.password, a.mustChange = password, true
}

// NoteFailure counts a failed login.
func (a *Account) NoteFailure() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures++
}

// ClearFailures follows a good login, or the end of a lock-out.
func (a *Account) ClearFailures() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures = 0
}
