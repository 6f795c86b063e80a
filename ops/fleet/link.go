package fleet

// Link is the connection to the jump host.
type Link struct {
	Name string // the last hop
	Up   bool
	// Problem is why it is down. It is nil until the first try has failed.
	Problem *Problem
}
