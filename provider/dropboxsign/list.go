package dropboxsign

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// sentByUs is the search term that leaves out what other accounts sent to ours.
const sentByUs = "from:me"

// listReply is a page of either list.
type listReply struct {
	Requests  []json.RawMessage     `json:"signature_requests"` // a search for a key decodes only its matches
	Templates []wire.Kept[template] `json:"templates"`
	Info      struct {
		Pages   int `json:"num_pages"`
		Results int `json:"num_results"`
	} `json:"list_info"`
}

func fetchPage(ctx context.Context, call *signpace.Call, path string, filter url.Values, number int) (reply listReply, err error) {
	query := url.Values{"page_size": {"100"}} // the most that the vendor allows
	maps.Copy(query, filter)
	query.Set("page", strconv.Itoa(number))
	// A search is reported to fail if a space is written as a plus.
	err = call.Do(ctx, signpace.Request{Path: path + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")}, &reply)
	if err == nil && reply.Requests == nil && reply.Templates == nil { // must not pass for "nothing was sent with this key"
		err = &signpace.Error{Message: "the reply is not a list; check the base URL"}
	}
	return reply, err
}

func listRequests(ctx context.Context, call *signpace.Call, filter url.Values, number int) (listReply, error) {
	return fetchPage(ctx, call, "/signature_request/list", filter, number)
}

func decodeRequest(item json.RawMessage) (sr wire.Kept[signatureRequest]) {
	_ = sr.UnmarshalJSON(item) // it is valid JSON, and a field of another type is no error
	return sr
}

// listFilter requires all of terms, the text, and any query in extra. It quotes the text, so that
// the vendor does not read it as search syntax.
func listFilter(terms []string, text string, extra url.Values) url.Values {
	if text != "" {
		terms = append(terms, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)+`"`)
	}
	terms = append(terms, extra["query"]...)
	filter := url.Values{}
	maps.Copy(filter, extra)
	if len(terms) > 0 {
		filter.Set("query", strings.Join(terms, " AND "))
	}
	return filter
}

// ListEnvelopes implements [signpace.EnvelopeLister]. It is a search, so a new envelope shows only
// after a short delay. StatusPending also gives the expired ones.
func (*provider) ListEnvelopes(ctx context.Context, call *signpace.Call, params signpace.ListParams, number int) (page signpace.Page[signpace.Envelope], _ error) {
	terms := []string{sentByUs}
	switch params.Status {
	case "":
	case signpace.StatusPending:
		terms = append(terms, "complete:false", "declined:false")
	case signpace.StatusCompleted:
		terms = append(terms, "complete:true", "declined:false")
	case signpace.StatusDeclined:
		terms = append(terms, "declined:true")
	case signpace.StatusDraft, signpace.StatusExpired, signpace.StatusCancelled:
		return page, wire.Unsupported("Status", fmt.Sprintf("Dropbox Sign is not known to list %s envelopes", params.Status))
	default:
		return page, wire.Invalid("Status", "%q is not a status of envelopes", params.Status)
	}
	reply, err := listRequests(ctx, call, listFilter(terms, params.Search, params.Extra), number)
	page.Total, page.More = reply.Info.Results, number < reply.Info.Pages
	for _, sr := range reply.Requests {
		page.Items = append(page.Items, toEnvelope(decodeRequest(sr)))
	}
	return page, err
}

func (*provider) ListTemplates(ctx context.Context, call *signpace.Call, params signpace.TemplateListParams, number int) (page signpace.Page[signpace.Template], _ error) {
	reply, err := fetchPage(ctx, call, "/template/list", listFilter(nil, params.Search, params.Extra), number)
	page.Total, page.More = reply.Info.Results, number < reply.Info.Pages
	for _, t := range reply.Templates {
		page.Items = append(page.Items, toTemplate(t))
	}
	return page, err
}
