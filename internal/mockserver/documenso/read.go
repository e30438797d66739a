package documenso

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace/internal/mockserver"
)

func statusOf(e *mockserver.Envelope) string {
	return cmp.Or(map[string]string{mockserver.Signed: "COMPLETED", mockserver.Declined: "REJECTED"}[e.State], strings.ToUpper(e.State))
}

func typeOf(e *mockserver.Envelope) string {
	if e.IsTemplate {
		return "TEMPLATE"
	}
	return "DOCUMENT"
}

func sourceOf(e *mockserver.Envelope) string {
	if e.Source != nil {
		return "TEMPLATE"
	}
	return typeOf(e)
}

func templateNumber(e *mockserver.Envelope) int {
	if e.Source == nil {
		return 0
	}
	return e.Source.Number
}

// addressOf gives a template's empty slot the address that the server's editor would.
func addressOf(r *mockserver.Recipient) string {
	if r.Envelope.IsTemplate && r.Email == "placeholder@example.com" {
		return "recipient." + strconv.Itoa(r.Number) + "@documenso.com"
	}
	return r.Email
}

func (d *mock) recipientForm(r *mockserver.Recipient) mockserver.Object {
	return mockserver.Object{
		"id": r.Number, "envelopeId": r.Envelope.ID, "email": addressOf(r), "name": r.Name, "role": r.Role, "token": r.Token(),
		"signingOrder": mockserver.OrNull(r.Order), "readStatus": either(r.Opened.IsZero(), "NOT_OPENED", "OPENED"),
		"sendStatus":    either(d.markedSent(r), "SENT", "NOT_SENT"),
		"signingStatus": cmp.Or(map[string]string{mockserver.Signed: "SIGNED", mockserver.Declined: "REJECTED"}[r.State], "NOT_SIGNED"),
		"signedAt":      mockserver.Timestamp(r.Acted), "rejectionReason": mockserver.OrNull(r.Reason),
		"expiresAt": mockserver.Timestamp(r.Expires), "expirationNotifiedAt": mockserver.Timestamp(r.ExpiryReported),
		"authOptions": mockserver.Object{"accessAuth": d.accessAuthOf(r), "actionAuth": []string{}},
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (d *mock) coreForm(e *mockserver.Envelope) mockserver.Object {
	return mockserver.Object{
		"id": e.ID, "secondaryId": strings.ToLower(typeOf(e)) + "_" + strconv.Itoa(e.Number), "type": typeOf(e),
		"externalId": mockserver.OrNull(e.ExternalID), "title": e.Title, "status": statusOf(e), "folderId": mockserver.OrNull(d.folders[e.ID]),
		"source": sourceOf(e), "createdAt": mockserver.Timestamp(e.Created), "completedAt": mockserver.Timestamp(e.Finished), "deletedAt": mockserver.Timestamp(e.Deleted),
		"internalVersion": 2, "authOptions": mockserver.Object{"globalAccessAuth": append([]string{}, d.globalAccessAuth[e.ID]...), "globalActionAuth": []string{}},
	}
}

func (d *mock) listForm(e *mockserver.Envelope) mockserver.Object {
	recipients := []mockserver.Object{}
	for _, r := range e.Recipients {
		recipients = append(recipients, d.recipientForm(r))
	}
	form := d.coreForm(e)
	form["recipients"], form["templateId"] = recipients, mockserver.OrNull(templateNumber(e))
	return form
}

func (d *mock) fullForm(e *mockserver.Envelope) mockserver.Object {
	items, fields := []mockserver.Object{}, []mockserver.Object{}
	for i, f := range e.Files {
		items = append(items, mockserver.Object{"id": f.ID, "envelopeId": e.ID, "title": f.Name, "order": i + 1})
	}
	for _, f := range e.Fields {
		fields = append(fields, fieldForm(e, f))
	}
	full := d.listForm(e)
	full["envelopeItems"], full["fields"], full["documentMeta"] = items, fields, settingsForm(e)
	return full
}

func links(r *mockserver.Request, e *mockserver.Envelope) []mockserver.Object {
	list := []mockserver.Object{}
	for _, p := range slices.Backward(e.Recipients) { // the server keeps no order here
		list = append(list, mockserver.Object{
			"id": p.Number, "name": p.Name, "email": p.Email, "role": p.Role, "signingOrder": mockserver.OrNull(p.Order),
			"token": p.Token(), "signingUrl": p.Link(r.Host),
		})
	}
	return list
}

func (d *mock) get(r *mockserver.Request) *mockserver.Reply {
	if !strings.HasPrefix(r.PathValue("id"), "envelope_") {
		return d.badRequest(r, "INVALID_BODY", "Invalid envelope ID")
	}
	e := d.EnvelopeByID[r.PathValue("id")]
	if e == nil {
		return d.Failure(r, http.StatusNotFound, "", "Envelope could not be found")
	}
	return mockserver.OK(d.fullForm(e))
}

func (d *mock) getMany(r *mockserver.Request) *mockserver.Reply {
	var body struct {
		IDs struct {
			Type string
			IDs  json.RawMessage
		}
	}
	var ids []string
	var numbers []int
	err := json.Unmarshal(r.Body, &body)
	switch body.IDs.Type {
	case "envelopeId":
		err = cmp.Or(err, json.Unmarshal(body.IDs.IDs, &ids))
	case "documentId", "templateId":
		err = cmp.Or(err, json.Unmarshal(body.IDs.IDs, &numbers))
	}
	if count := len(ids) + len(numbers); err != nil || count < 1 || count > 20 {
		return d.invalidInput(r)
	}
	if slices.ContainsFunc(ids, func(id string) bool { return !strings.HasPrefix(id, "envelope_") }) {
		return d.badRequest(r, "INVALID_BODY", "Invalid envelope ID")
	}
	for _, number := range numbers {
		i, found := slices.BinarySearchFunc(d.Envelopes, number, func(e *mockserver.Envelope, n int) int { return cmp.Compare(e.Number, n) })
		if found && d.Envelopes[i].IsTemplate == (body.IDs.Type == "templateId") {
			ids = append(ids, d.Envelopes[i].ID)
		}
	}
	data := []mockserver.Object{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if e := d.EnvelopeByID[id]; e != nil {
			data = append(data, d.fullForm(e))
		}
	}
	return mockserver.OK(mockserver.Object{"data": data})
}

// pageOf answers with the requested page of the items that match. items must be oldest first.
func pageOf[T any](d *mock, r *mockserver.Request, defaultSize string, items []T, matches func(T) bool, form func(T) mockserver.Object) *mockserver.Reply {
	page, pageErr := strconv.Atoi(cmp.Or(r.Query.Get("page"), "1"))
	perPage, perPageErr := strconv.Atoi(cmp.Or(r.Query.Get("perPage"), defaultSize))
	if cmp.Or(pageErr, perPageErr) != nil || page < 1 || page > 1e6 || perPage < 1 || perPage > 100 {
		return d.invalidInput(r)
	}
	ordered := slices.Backward(items)
	if r.Query.Get("orderByDirection") == "asc" {
		ordered = slices.All(items)
	}
	data, count := []mockserver.Object{}, 0
	for _, item := range ordered {
		if !matches(item) {
			continue
		}
		if count/perPage == page-1 {
			data = append(data, form(item))
		}
		count++
	}
	return mockserver.OK(mockserver.Object{"data": data, "count": count, "currentPage": page, "perPage": perPage, "totalPages": (count + perPage - 1) / perPage})
}

func (d *mock) list(r *mockserver.Request) *mockserver.Reply {
	if !slices.Contains([]string{"", "DRAFT", "PENDING", "COMPLETED", "REJECTED", "CANCELLED"}, r.Query.Get("status")) {
		return d.invalidInput(r)
	}
	return pageOf(d, r, "10", d.AsListed(d.search.candidates(d.Envelopes, r.Query.Get("query"))), d.filter(r), d.listForm)
}

func (d *mock) filter(r *mockserver.Request) func(*mockserver.Envelope) bool {
	kind, status, folder := r.Query.Get("type"), r.Query.Get("status"), r.Query.Get("folderId")
	onlyExpired, like := r.Query.Get("hasExpiredRecipients") == "true", likePattern(r.Query.Get("query"))
	source, template := r.Query.Get("source"), r.Query.Get("templateId")
	return func(e *mockserver.Envelope) bool {
		if source != "" && source != sourceOf(e) || template != "" && template != strconv.Itoa(templateNumber(e)) {
			return false
		}
		if !e.Deleted.IsZero() || d.folders[e.ID] != folder || kind != "" && kind != typeOf(e) || status != "" && status != statusOf(e) {
			return false
		}
		if onlyExpired && !slices.ContainsFunc(e.Recipients, func(p *mockserver.Recipient) bool { return p.Expired(r.Now) }) {
			return false
		}
		return slices.ContainsFunc(e.SearchedTexts(), like)
	}
}

// likePattern matches as SQL's ILIKE '%query%' does.
func likePattern(query string) func(string) bool {
	var pattern strings.Builder
	escaped := false
	for _, c := range strings.ToLower(strings.TrimSpace(query)) {
		switch {
		case c == '\\' && !escaped:
			escaped = true
			continue
		case c == '%' && !escaped:
			pattern.WriteString(".*")
		case c == '_' && !escaped:
			pattern.WriteString(".")
		default:
			pattern.WriteString(regexp.QuoteMeta(string(c)))
		}
		escaped = false
	}
	compiled := regexp.MustCompile(pattern.String())
	literal, _ := compiled.LiteralPrefix()
	return func(text string) bool {
		text = strings.ToLower(text)
		return strings.Contains(text, literal) && compiled.MatchString(text)
	}
}

// download serves one file. Until everyone has signed, a request for the signed version
// gets the unsigned content under the signed file's name, as on the real server.
func (d *mock) download(r *mockserver.Request) *mockserver.Reply {
	version := cmp.Or(r.Query.Get("version"), "signed")
	if !slices.Contains([]string{"signed", "original", "pending"}, version) {
		return mockserver.JSONReply(http.StatusBadRequest, mockserver.Object{
			"success": false, "error": []mockserver.Object{{"path": []string{"version"}, "message": "Invalid enum value."}},
		})
	}
	for _, e := range d.Envelopes {
		for _, f := range e.Files {
			switch signedName := strings.TrimSuffix(f.Name, ".pdf") + "_signed.pdf"; {
			case f.ID != r.PathValue("id"):
			case version != "signed":
				return mockserver.PDFReply("attachment", f.Name, f.Data)
			case e.State == mockserver.Signed:
				return mockserver.PDFReply("attachment", signedName, f.SignedData())
			default:
				return mockserver.PDFReply("attachment", signedName, f.Data)
			}
		}
	}
	return d.Failure(r, http.StatusNotFound, "", "Envelope item not found")
}

func (d *mock) downloadRecord(r *mockserver.Request) *mockserver.Reply {
	e := d.EnvelopeByID[r.PathValue("id")]
	switch {
	case e == nil:
		return d.Failure(r, http.StatusNotFound, "", "Document not found")
	case r.PathValue("record") == "certificate" && e.State != mockserver.Signed && e.State != mockserver.Declined:
		return d.Failure(r, http.StatusInternalServerError, "DOCUMENT_NOT_COMPLETE", "Something went wrong")
	}
	return mockserver.PDFReply("attachment", "audit-log.pdf", mockserver.AuditTrail(e))
}
