package docusign

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	idsPerRequest = 40 // keeps the URL under 2 KB
	pageSize      = 100

	details = "recipients,documents,custom_fields"
	// everyStatus is spelled out because a list leaves drafts out unless it names them.
	everyStatus = "created,sent,delivered,signed,completed,declined,voided"
	// beginning is a date before any envelope. A list that names no ids must have a date, and
	// one that names ids leaves out envelopes over two years old unless it has one.
	beginning = "1999-01-01T00:00:00Z"
)

func envelopePath(id string) string { return "/envelopes/" + url.PathEscape(id) }

// GetEnvelope implements [signpace.EnvelopeGetter]. It asks for the envelope's own URL, which
// Docusign's polling rule allows once in 15 minutes. Other operations use read where they can.
func (p *provider) GetEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	env, err := getEnvelope(ctx, call, id)
	if err == nil {
		p.noteIfEnded(call, env)
	}
	return env, err
}

func getEnvelope(ctx context.Context, call *signpace.Call, id string) (*signpace.Envelope, error) {
	reply, err := readOwnURL(ctx, call, id)
	if err != nil {
		return nil, err
	}
	return toEnvelope(reply), nil
}

// readOwnURL does not lag as a list may, but it counts as the envelope's poll.
func readOwnURL(ctx context.Context, call *signpace.Call, id string) (reply wire.Kept[envelope], err error) {
	err = call.Do(ctx, signpace.Request{Path: envelopePath(id) + "?include=" + details}, &reply)
	if err == nil && (reply.Value.ID == "" || reply.Value.Status == "") {
		return reply, wire.NoID(false)
	}
	return reply, err
}

func (p *provider) GetEnvelopes(ctx context.Context, call *signpace.Call, ids []string) ([]*signpace.Envelope, error) {
	replies, err := readMany(ctx, call, ids)
	var envs []*signpace.Envelope
	for _, reply := range replies {
		env := toEnvelope(reply)
		p.noteIfEnded(call, env)
		envs = append(envs, env)
	}
	return envs, err
}

// read gets one envelope through a list, so that it does not use up the poll that Wait needs.
func read(ctx context.Context, call *signpace.Call, id string) (wire.Kept[envelope], error) {
	replies, err := readMany(ctx, call, []string{id})
	if len(replies) == 0 {
		return wire.Kept[envelope]{}, cmp.Or[error](err, &signpace.Error{Kind: signpace.ErrNotFound, Field: "id", Message: "the account has no such envelope"})
	}
	return replies[0], nil
}

// readMany leaves out the ids that Docusign does not know, and spells the others as they were given.
func readMany(ctx context.Context, call *signpace.Call, ids []string) ([]wire.Kept[envelope], error) {
	for _, id := range ids {
		if strings.Contains(id, ",") { // it would be read as two ids
			return nil, wire.Invalid("id", "%q is not an id", id)
		}
	}
	found, err := listByID(ctx, call, ids, url.Values{"status": {everyStatus}})
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return includes(found, id) })
	if err != nil || len(missing) == 0 {
		return found, err
	}
	// The filter, which drafts need, may hide an envelope in another status, such as one that is being edited.
	hidden, err := listByID(ctx, call, missing, url.Values{})
	return append(found, hidden...), err
}

func includes(envelopes []wire.Kept[envelope], id string) bool {
	return slices.ContainsFunc(envelopes, func(e wire.Kept[envelope]) bool { return strings.EqualFold(e.Value.ID, id) })
}

// listByID asks for each half of ids in turn if an unknown id fails the whole list.
func listByID(ctx context.Context, call *signpace.Call, ids []string, filter url.Values) ([]wire.Kept[envelope], error) {
	query := maps.Clone(filter)
	query.Set("envelope_ids", strings.Join(ids, ","))
	query.Set("from_date", beginning)
	reply, err := fetchPage(ctx, call, query)
	switch {
	case isUnknownEnvelope(err) && len(ids) == 1:
		return nil, nil
	case isUnknownEnvelope(err):
		first, err := listByID(ctx, call, ids[:len(ids)/2], filter)
		if err != nil {
			return nil, err
		}
		second, err := listByID(ctx, call, ids[len(ids)/2:], filter)
		return append(first, second...), err
	}
	var found []wire.Kept[envelope]
	for _, id := range ids {
		for _, e := range reply.Envelopes {
			if strings.EqualFold(e.Value.ID, id) {
				e.Value.ID = id
				found = append(found, e)
			}
		}
	}
	return found, err
}

func isUnknownEnvelope(err error) bool {
	e, ok := errors.AsType[*signpace.Error](err)
	return ok && strings.EqualFold(e.Code, "ENVELOPE_DOES_NOT_EXIST")
}

// page is a page of envelopes or of templates.
type page struct {
	Envelopes []wire.Kept[envelope] `json:"envelopes"`
	Templates []wire.Kept[template] `json:"envelopeTemplates"`
	Size      string                `json:"resultSetSize"`
	Total     string                `json:"totalSetSize"`
	End       string                `json:"endPosition"` // of the page's last item, from 0
}

func fetch(ctx context.Context, call *signpace.Call, path string, query url.Values) (page, error) {
	var reply wire.Kept[page]
	if err := call.Do(ctx, signpace.Request{Path: path + "?" + query.Encode()}, &reply); err != nil {
		return page{}, err
	}
	p := reply.Value
	// An empty page may lack its list. Any other JSON must not pass for "nothing was sent with this key".
	if p.Envelopes == nil && p.Templates == nil && cmp.Or(p.Size, p.Total) != "0" {
		return page{}, &signpace.Error{Message: "the reply is not a list; check the base URL"}
	}
	return p, nil
}

// fetchPage lists envelopes, with their details.
func fetchPage(ctx context.Context, call *signpace.Call, query url.Values) (page, error) {
	query.Set("include", strings.Join(append([]string{details}, query["include"]...), ","))
	return fetch(ctx, call, "/envelopes", query)
}

// pageQuery lays the caller's own parameters over defaults, and adds the search and the paging.
func pageQuery(defaults, extra url.Values, search string, pageNumber int) url.Values {
	maps.Copy(defaults, extra)
	if search != "" {
		defaults.Set("search_text", search)
	}
	defaults.Set("count", strconv.Itoa(pageSize))
	defaults.Set("start_position", strconv.Itoa((pageNumber-1)*pageSize))
	return defaults
}

// ListEnvelopes implements [signpace.EnvelopeLister]. Docusign has one status for cancelled and
// expired envelopes, so a filter for either gives both.
func (*provider) ListEnvelopes(ctx context.Context, call *signpace.Call, params signpace.ListParams, pageNumber int) (signpace.Page[signpace.Envelope], error) {
	defaults := url.Values{"from_date": {beginning}, "order_by": {"created"}, "order": {"desc"}, "status": {everyStatus}}
	query := pageQuery(defaults, params.Extra, params.Search, pageNumber)
	if !params.ChangedSince.IsZero() {
		query.Set("from_date", params.ChangedSince.UTC().Format(time.RFC3339))
	}
	switch params.Status {
	case "":
	case signpace.StatusDraft:
		query.Set("status", "created")
	case signpace.StatusPending:
		query.Set("status", "sent,delivered,signed")
	case signpace.StatusCompleted, signpace.StatusDeclined:
		query.Set("status", string(params.Status))
	case signpace.StatusCancelled, signpace.StatusExpired:
		query.Set("status", "voided")
	default:
		return signpace.Page[signpace.Envelope]{}, wire.Invalid("Status", "%q is not a status of envelopes", params.Status)
	}
	reply, err := fetchPage(ctx, call, query)
	return toPage(reply, reply.Envelopes, toEnvelope), err
}

func toPage[From, To any](reply page, items []From, convert func(From) *To) signpace.Page[To] {
	result := signpace.Page[To]{Total: number(reply.Total), More: number(reply.End)+1 < number(reply.Total) && len(items) > 0}
	for _, item := range items {
		result.Items = append(result.Items, convert(item))
	}
	return result
}
