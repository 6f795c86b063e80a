package host

func init() { programs["ln"] = withFlags("", 2, ln) }

// ln makes a hard link, and fails if the name is taken.
func ln(c *call, _ flags, args []string) error {
	return pathError(args[1], c.disk().Link(c.rooted(args[0]), c.rooted(args[1])))
}
