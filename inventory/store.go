package inventory

import (
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
)

// connectionString matches libpq's keyword form, and a URL with a damaged start. Taken for a folder,
// either would put its password in every plan.
var connectionString = lazy.Regexp(
	`(?i)(^|[\s;])(host|hostaddr|dbname|user|password)\s*=|^postgres(ql)?:|^[^/]+:[^/]*@`)

// readStore takes a folder, or a PostgreSQL URL in any form that a secret has.
func readStore(d *decoder, n *yaml.Node, into *Inventory) {
	switch {
	case n.Kind == yaml.MappingNode:
		readSharedSecret(d, n, &into.Database)
		if src := into.Database.source; src != nil {
			redactor := d.redactor
			src.learn = func(value string) {
				redactor.learn(value)
				if u, err := url.Parse(strings.TrimSpace(value)); err == nil {
					learnPassword(redactor, u)
				}
			}
		}
	case !strings.Contains(n.Value, "://") && !connectionString().MatchString(n.Value):
		localPath(d, n, &into.Store)
	default:
		// The URL may hold a password, so no message shows it.
		u, err := url.Parse(n.Value)
		if err != nil || !strings.HasPrefix(n.Value, "postgres://") && !strings.HasPrefix(n.Value, "postgresql://") {
			d.report(n.Line, "give a folder, or postgres://USER@HOST/DATABASE with special characters percent-encoded",
				"store is not a PostgreSQL URL")
			return
		}
		learnPassword(d.redactor, u)
		// Without a password the URL is no secret, and messages may name the store by it.
		src := &source{name: "the store's URL in the inventory", learn: func(string) {}}
		src.settle(n.Value)
		into.Database = Secret{src}
	}
}

func learnPassword(r *redactor, u *url.URL) {
	password, _ := u.User.Password()
	r.learn(password)
	r.learn(u.Query().Get("password"))
	r.learn(u.Query().Get("sslpassword"))
}
