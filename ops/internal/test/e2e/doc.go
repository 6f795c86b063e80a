// Package e2e holds the stories that run the rackhand binary from end to end: against the lab and,
// under the build tag peers, against programs that others wrote.
package e2e
