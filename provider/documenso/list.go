package documenso

import (
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

type page struct {
	Data       []wire.Kept[envelope] `json:"data"`
	Count      int                   `json:"count"`
	TotalPages int                   `json:"totalPages"`
}

func (p page) more(number int) bool { return number < p.TotalPages && len(p.Data) > 0 }

func fetchPage(ctx context.Context, call *signpace.Call, filter url.Values, number int) (page, error) {
	query := url.Values{"perPage": {"100"}} // the most that the server allows
	maps.Copy(query, filter)
	query.Set("page", strconv.Itoa(number))
	var reply page
	if err := call.Do(ctx, signpace.Request{Path: "/envelope?" + query.Encode()}, &reply); err != nil {
		return reply, err
	}
	if reply.Data == nil { // must not pass for "nothing was sent with this key"
		return reply, errNotAList()
	}
	return reply, nil
}

func errNotAList() error {
	return &signpace.Error{Message: "the reply is not a list of envelopes; check the base URL"}
}

// mostMatches is where the server stops matching names and addresses. It counts over all its
// teams, so a search can be cut short even though it shows fewer.
const mostMatches = 1000

// escapeSearch keeps text from acting as a SQL LIKE pattern.
func escapeSearch(text string) string {
	return strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(text)
}

func listFilter(kind, search string, extra url.Values) url.Values {
	filter := url.Values{}
	maps.Copy(filter, extra)
	filter.Set("type", kind)
	if search != "" {
		filter.Set("query", escapeSearch(search))
	}
	return filter
}

func list[T any](ctx context.Context, call *signpace.Call, filter url.Values, number int, convert func(wire.Kept[envelope]) *T) (signpace.Page[T], error) {
	reply, err := fetchPage(ctx, call, filter, number)
	result := signpace.Page[T]{Total: reply.Count, More: reply.more(number)}
	if err == nil && filter.Has("query") && reply.Count >= mostMatches {
		if len(reply.Data) == 0 {
			return result, &signpace.Error{Kind: signpace.ErrIncompleteList, Message: "Documenso stops matching names and addresses at 1,000 envelopes, so there may be more; narrow the search"}
		}
		result.More = true // so that the list ends with that error, after the last match
	}
	for _, e := range reply.Data {
		result.Items = append(result.Items, convert(e))
	}
	return result, err
}

// ListEnvelopes implements [signpace.EnvelopeLister]. It covers the root folder,
// unless Extra has a folderId. StatusPending also gives the expired ones.
func (*provider) ListEnvelopes(ctx context.Context, call *signpace.Call, params signpace.ListParams, number int) (signpace.Page[signpace.Envelope], error) {
	filter := listFilter("DOCUMENT", params.Search, params.Extra)
	switch params.Status {
	case "":
	case signpace.StatusDraft, signpace.StatusPending, signpace.StatusCompleted, signpace.StatusCancelled:
		filter.Set("status", strings.ToUpper(string(params.Status)))
	case signpace.StatusDeclined:
		filter.Set("status", "REJECTED")
	case signpace.StatusExpired:
		filter.Set("status", "PENDING")
		filter.Set("hasExpiredRecipients", "true")
	default:
		return signpace.Page[signpace.Envelope]{}, wire.Invalid("Status", "%q is not a status of envelopes", params.Status)
	}
	return list(ctx, call, filter, number, toEnvelope)
}

func (*provider) ListTemplates(ctx context.Context, call *signpace.Call, params signpace.TemplateListParams, number int) (signpace.Page[signpace.Template], error) {
	return list(ctx, call, listFilter("TEMPLATE", params.Search, params.Extra), number, toTemplate)
}
