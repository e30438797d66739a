package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func documensoStatus(e *envelope) string {
	return cmp.Or(map[string]string{signed: "COMPLETED", declined: "REJECTED"}[e.state], strings.ToUpper(e.state))
}

func documensoType(e *envelope) string {
	if e.template {
		return "TEMPLATE"
	}
	return "DOCUMENT"
}

func documensoSource(e *envelope) string {
	if e.source != nil {
		return "TEMPLATE"
	}
	return documensoType(e)
}

func templateNumber(e *envelope) int {
	if e.source == nil {
		return 0
	}
	return e.source.number
}

func (d *documenso) recipientForm(r *recipient) object {
	return object{
		"id": r.number, "envelopeId": r.envelope.id, "email": r.email, "name": r.name, "role": r.role, "token": r.token(),
		"signingOrder": orNull(r.order), "readStatus": either(r.opened.IsZero(), "NOT_OPENED", "OPENED"),
		"sendStatus":    either(d.markedSent(r), "SENT", "NOT_SENT"),
		"signingStatus": cmp.Or(map[string]string{signed: "SIGNED", declined: "REJECTED"}[r.state], "NOT_SIGNED"),
		"signedAt":      stamp(r.acted), "rejectionReason": orNull(r.reason),
		"expiresAt": stamp(r.expires), "expirationNotifiedAt": stamp(r.expiryReported),
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func coreForm(e *envelope) object {
	return object{
		"id": e.id, "secondaryId": strings.ToLower(documensoType(e)) + "_" + strconv.Itoa(e.number), "type": documensoType(e),
		"externalId": orNull(e.externalID), "title": e.title, "status": documensoStatus(e), "folderId": orNull(e.folder),
		"source": documensoSource(e), "createdAt": stamp(e.created), "completedAt": stamp(e.finished), "deletedAt": stamp(e.deleted),
	}
}

func (d *documenso) listForm(e *envelope) object {
	recipients := []object{}
	for _, r := range e.recipients {
		recipients = append(recipients, d.recipientForm(r))
	}
	form := coreForm(e)
	form["recipients"], form["templateId"] = recipients, orNull(templateNumber(e))
	return form
}

func (d *documenso) fullForm(e *envelope) object {
	items, fields := []object{}, []object{}
	for i, f := range e.files {
		items = append(items, object{"id": f.id, "envelopeId": e.id, "title": f.name, "order": i + 1})
	}
	for _, f := range e.fields {
		fields = append(fields, fieldForm(e, f))
	}
	full := d.listForm(e)
	full["envelopeItems"], full["fields"], full["documentMeta"] = items, fields, settingsForm(e)
	return full
}

func links(r *request, e *envelope) []object {
	list := []object{}
	for _, p := range slices.Backward(e.recipients) { // the server keeps no order here
		list = append(list, object{
			"id": p.number, "name": p.name, "email": p.email, "role": p.role, "signingOrder": orNull(p.order),
			"token": p.token(), "signingUrl": signingURL(r, p),
		})
	}
	return list
}

func (d *documenso) get(r *request) *reply {
	if !strings.HasPrefix(r.pathValue("id"), "envelope_") {
		return d.badRequest(r, "INVALID_BODY", "Invalid envelope ID")
	}
	e := d.byID[r.pathValue("id")]
	if e == nil {
		return d.failure(r, http.StatusNotFound, "", "Envelope could not be found")
	}
	return ok(d.fullForm(e))
}

func (d *documenso) getMany(r *request) *reply {
	var body struct {
		IDs struct {
			Type string
			IDs  json.RawMessage
		}
	}
	var ids []string
	var numbers []int
	err := json.Unmarshal(r.body, &body)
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
		i, found := slices.BinarySearchFunc(d.envelopes, number, func(e *envelope, n int) int { return cmp.Compare(e.number, n) })
		if found && d.envelopes[i].template == (body.IDs.Type == "templateId") {
			ids = append(ids, d.envelopes[i].id)
		}
	}
	data := []object{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if e := d.byID[id]; e != nil {
			data = append(data, d.fullForm(e))
		}
	}
	return ok(object{"data": data})
}

// pageOf answers with the requested page of the items that match. They are given oldest first.
func pageOf[T any](d *documenso, r *request, defaultSize string, items []T, matches func(T) bool, form func(T) object) *reply {
	page, pageErr := strconv.Atoi(cmp.Or(r.query.Get("page"), "1"))
	perPage, perPageErr := strconv.Atoi(cmp.Or(r.query.Get("perPage"), defaultSize))
	if cmp.Or(pageErr, perPageErr) != nil || page < 1 || page > 1e6 || perPage < 1 || perPage > 100 {
		return d.invalidInput(r)
	}
	ordered := slices.Backward(items)
	if r.query.Get("orderByDirection") == "asc" {
		ordered = slices.All(items)
	}
	data, count := []object{}, 0
	for _, item := range ordered {
		if !matches(item) {
			continue
		}
		if count/perPage == page-1 {
			data = append(data, form(item))
		}
		count++
	}
	return ok(object{"data": data, "count": count, "currentPage": page, "perPage": perPage, "totalPages": (count + perPage - 1) / perPage})
}

func (d *documenso) list(r *request) *reply {
	if !slices.Contains([]string{"", "DRAFT", "PENDING", "COMPLETED", "REJECTED", "CANCELLED"}, r.query.Get("status")) {
		return d.invalidInput(r)
	}
	return pageOf(d, r, "10", d.lagging(d.search.candidates(d.envelopes, r.query.Get("query"))), d.filter(r), d.listForm)
}

func (d *documenso) filter(r *request) func(*envelope) bool {
	kind, status, folder := r.query.Get("type"), r.query.Get("status"), r.query.Get("folderId")
	onlyExpired, like := r.query.Get("hasExpiredRecipients") == "true", likePattern(r.query.Get("query"))
	source, template := r.query.Get("source"), r.query.Get("templateId")
	return func(e *envelope) bool {
		if source != "" && source != documensoSource(e) || template != "" && template != strconv.Itoa(templateNumber(e)) {
			return false
		}
		if !e.deleted.IsZero() || e.folder != folder || kind != "" && kind != documensoType(e) || status != "" && status != documensoStatus(e) {
			return false
		}
		if onlyExpired && !slices.ContainsFunc(e.recipients, func(p *recipient) bool { return p.expired(r.now) }) {
			return false
		}
		return slices.ContainsFunc(e.searchedTexts(), like)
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
func (d *documenso) download(r *request) *reply {
	version := cmp.Or(r.query.Get("version"), "signed")
	if !slices.Contains([]string{"signed", "original", "pending"}, version) {
		return jsonReply(http.StatusBadRequest, object{"success": false, "error": []object{{"path": []string{"version"}, "message": "Invalid enum value."}}})
	}
	for _, e := range d.envelopes {
		for _, f := range e.files {
			switch signedName := strings.TrimSuffix(f.name, ".pdf") + "_signed.pdf"; {
			case f.id != r.pathValue("id"):
			case version != "signed":
				return pdfReply("attachment", f.name, f.data)
			case e.state == signed:
				return pdfReply("attachment", signedName, f.signed())
			default:
				return pdfReply("attachment", signedName, f.data)
			}
		}
	}
	return d.failure(r, http.StatusNotFound, "", "Envelope item not found")
}

func (d *documenso) downloadRecord(r *request) *reply {
	e := d.byID[r.pathValue("id")]
	switch {
	case e == nil:
		return d.failure(r, http.StatusNotFound, "", "Document not found")
	case r.pathValue("record") == "certificate" && e.state != signed && e.state != declined:
		return d.failure(r, http.StatusInternalServerError, "DOCUMENT_NOT_COMPLETE", "Something went wrong")
	}
	return pdfReply("attachment", "audit-log.pdf", auditTrail(e))
}
