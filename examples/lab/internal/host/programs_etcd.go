package host

import "errors"

func init() { programs["etcdutl"] = etcdutl }

func etcdutl(c *call, args []string) error {
	h := c.system.host
	if h.config.Etcdutl == nil {
		return errors.New("it is not installed")
	}
	return h.config.Etcdutl(h, args, c.stdout)
}
