package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// maxMembers bounds a collection whose pages never end.
const maxMembers = 20000

// A page is a part of a collection. Its members are listed in full, or as links.
type page struct {
	resource
	Members []json.RawMessage
	Count   *int   `json:"Members@odata.count"`
	Next    string `json:"Members@odata.nextLink"`
	OldNext string `json:"@odata.nextLink"`
}

func (p *page) next() string { return cmp.Or(p.Next, p.OldNext) }

// firstPage asks for the members in full, if the BMC can do that.
func (c *client) firstPage(ctx context.Context, path, etag string) (*page, error) {
	if c.expands.Load() {
		p, err := getUnless[page](ctx, c, path+"?$expand=.", etag)
		if answer, refused := refusal(err); !refused || answer.is(http.StatusNotModified) {
			return p, err
		}
	}
	return getUnless[page](ctx, c, path, etag)
}

// pagesFrom returns the members of that page and all later ones, and the path of the last that has any.
func (c *client) pagesFrom(ctx context.Context, p *page) (all []json.RawMessage, last string, err error) {
	for seen := map[string]bool{}; len(p.Members) > 0; {
		seen[p.Path], all, last = true, append(all, p.Members...), p.Path
		if len(all) > maxMembers {
			return nil, "", fault.Errorf(fault.Permanent, "BMC %s lists more than %d entries at %s",
				c.name, maxMembers, brief(p.Path))
		}
		if p.next() == "" || seen[p.next()] {
			break
		}
		p, err = get[page](ctx, c, p.next())
		if missing(err) {
			break // some link to a page past the last
		}
		if err != nil {
			return nil, "", err
		}
	}
	return all, last, nil
}

// paths lists where a collection's members are. One that can't be read is listed as "".
func (c *client) paths(ctx context.Context, collection string) ([]string, error) {
	first, err := get[page](ctx, c, collection)
	if err != nil {
		return nil, err
	}
	listed, _, err := c.pagesFrom(ctx, first)
	paths := make([]string, len(listed))
	for i, raw := range listed {
		paths[i] = pathOf(raw)
	}
	return paths, err
}

func pathOf(member json.RawMessage) string {
	var l link
	_ = decode(member, &l) // it stays empty
	return l.Path
}

// members reads all of a collection. One that isn't there is empty.
func members[T any, P document[T]](ctx context.Context, c *client, collection link) ([]*T, error) {
	if collection.Path == "" {
		return nil, nil
	}
	first, err := c.firstPage(ctx, collection.Path, "")
	if missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	listed, _, err := c.pagesFrom(ctx, first)
	if err != nil {
		return nil, err
	}
	var docs []*T
	for _, raw := range listed {
		doc, err := member[T, P](ctx, c, raw)
		if err != nil {
			return nil, err
		}
		if doc != nil {
			docs = append(docs, doc)
		}
	}
	return docs, nil
}

// isLink reports whether a member is listed only by its path.
func isLink(member json.RawMessage) bool {
	var fields struct{ ID, Name, Message json.RawMessage }
	return json.Unmarshal(member, &fields) == nil && pathOf(member) != "" &&
		fields.ID == nil && fields.Name == nil && fields.Message == nil
}

// member returns a listed member in full. It is nil if that is junk, or isn't there.
func member[T any, P document[T]](ctx context.Context, c *client, raw json.RawMessage) (*T, error) {
	if !isLink(raw) {
		var doc *T
		if decode(raw, &doc) != nil {
			doc = nil
		}
		return doc, nil
	}
	doc, err := get[T, P](ctx, c, pathOf(raw))
	if missing(err) {
		return nil, nil
	}
	return doc, err
}
