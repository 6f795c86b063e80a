package inventory

// Secret is a value that is read only when needed, and never printed.
type Secret struct{}
