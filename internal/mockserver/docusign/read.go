package docusign

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// formatTime formats t as Docusign does, and the zero time as "".
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.0000000Z")
}

// omitEmpty removes empty strings from form, because Docusign leaves out what is not set.
func omitEmpty(form mockserver.Object) mockserver.Object {
	for name, value := range form {
		if value == "" {
			delete(form, name)
		}
	}
	return form
}

func listHas(commaList, item string) bool {
	return slices.Contains(strings.Split(strings.ToLower(commaList), ","), item)
}

func statusOf(e *mockserver.Envelope) string {
	if e.State == mockserver.Pending && !slices.ContainsFunc(e.Recipients, func(r *mockserver.Recipient) bool { return !r.CC && r.Opened.IsZero() }) {
		return "delivered"
	}
	return map[string]string{
		mockserver.Draft: "created", mockserver.Pending: "sent", mockserver.Signed: "completed", mockserver.Declined: "declined", mockserver.Cancelled: "voided",
	}[e.State]
}

func (d *mock) recipientStatus(r *mockserver.Recipient) string {
	switch {
	case r.Envelope.State == mockserver.Draft, r.CC && r.Envelope.State != mockserver.Signed, r.State == mockserver.Pending && !r.Awaited():
		return "created"
	case r.State == mockserver.Signed:
		return "completed"
	case r.State == mockserver.Declined:
		return "declined"
	case !r.Opened.IsZero():
		return "delivered"
	case d.person(r).bounced:
		return "autoresponded"
	}
	return "sent"
}

func (d *mock) get(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	return mockserver.OK(d.envelopeForm(e, r.Query.Get("include")))
}

func (d *mock) envelopeForm(e *mockserver.Envelope, include string) mockserver.Object {
	details := d.detailsOf(e)
	form := mockserver.Object{
		"envelopeId": e.ID, "status": statusOf(e), "emailSubject": e.Subject, "emailBlurb": e.Message, "voidedReason": details.voidedReason,
		"createdDateTime": formatTime(e.Created), "sentDateTime": formatTime(details.sent), "deletedDateTime": formatTime(e.Deleted),
	}
	if e.State == mockserver.Draft { // a lagging list shows a sent envelope as a draft
		delete(form, "sentDateTime")
	}
	if len(e.Recipients) > 0 {
		form["expireDateTime"] = formatTime(e.Recipients[0].Expires)
	}
	if e.State == mockserver.Signed {
		form["completedDateTime"] = formatTime(e.Finished)
	}
	if listHas(include, "recipients") {
		form["recipients"] = d.recipientsForm(e, listHas(include, "tabs"))
	}
	if listHas(include, "custom_fields") {
		form["customFields"] = mockserver.Object{"textCustomFields": append([]customField{}, details.customFields...)}
	}
	if listHas(include, "documents") {
		var documents []mockserver.Object
		for _, f := range e.Files {
			documents = append(documents, mockserver.Object{"documentId": f.ID, "name": f.Name})
		}
		form["envelopeDocuments"] = append(documents, mockserver.Object{"documentId": "certificate", "name": "Summary"})
	}
	return omitEmpty(form)
}

func (d *mock) recipientsForm(e *mockserver.Envelope, withTabs bool) mockserver.Object {
	lists := map[string][]mockserver.Object{"signers": {}, "certifiedDeliveries": {}, "carbonCopies": {}}
	for _, r := range e.Recipients {
		p := d.person(r)
		form := mockserver.Object{
			"recipientId": p.id, "recipientIdGuid": r.ID, "email": r.Email, "name": r.Name, "roleName": p.roleName, "clientUserId": p.clientUserID,
			"routingOrder": strconv.Itoa(max(r.Order, 1)), "status": d.recipientStatus(r), "declinedReason": r.Reason,
			"sentDateTime": formatTime(r.Mailed), "deliveredDateTime": formatTime(r.Opened),
		}
		if r.State == mockserver.Signed && !r.Viewer {
			form["signedDateTime"] = formatTime(r.Acted)
		}
		if withTabs && listOf(r) == "signers" {
			form["tabs"] = tabsForm(e, r)
		}
		lists[listOf(r)] = append(lists[listOf(r)], omitEmpty(form))
	}
	form := mockserver.Object{"recipientCount": strconv.Itoa(len(e.Recipients))}
	for name, list := range lists {
		form[name] = list
	}
	return form
}

func (d *mock) list(r *mockserver.Request) *mockserver.Reply {
	switch {
	case r.Query.Has("envelope_ids"):
		return d.listByIDs(r)
	case r.Query.Has("transaction_ids"):
		return d.listByTransactions(r)
	}
	from, err := time.Parse(time.RFC3339, r.Query.Get("from_date"))
	if err != nil {
		return d.invalid("from_date")
	}
	all := d.Envelopes
	if r.Query.Has("custom_field") {
		all = d.byCustomField[r.Query.Get("custom_field")]
	}
	for _, e := range all {
		d.expireIfDue(e)
	}
	found := slices.DeleteFunc(slices.Clone(d.AsListed(all)), func(e *mockserver.Envelope) bool {
		changed := cmp.Or(e.Finished, d.detailsOf(e).sent, e.Created)
		return e.IsTemplate || !e.Deleted.IsZero() || changed.Before(from) || !d.mentions(e, r.Query.Get("search_text"))
	})
	if r.Query.Get("order") == "desc" {
		slices.Reverse(found)
	}
	return mockserver.OK(d.envelopePage(r, found))
}

func (d *mock) mentions(e *mockserver.Envelope, search string) bool {
	if search == "" {
		return true
	}
	texts := append(e.SearchedTexts(), e.Message)
	for _, f := range d.detailsOf(e).customFields {
		texts = append(texts, f.Value)
	}
	return d.contains(strings.Join(texts, "\n"), search)
}

func (d *mock) contains(text, search string) bool {
	if d.ExactSearch {
		return strings.Contains(text, search)
	}
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}

func (d *mock) listByIDs(r *mockserver.Request) *mockserver.Reply {
	from, err := time.Parse(time.RFC3339, r.Query.Get("from_date"))
	if err != nil { // without a date, Docusign looks back two years
		from = r.Now.AddDate(-2, 0, 0)
	}
	var found []*mockserver.Envelope
	for id := range strings.SplitSeq(r.Query.Get("envelope_ids"), ",") {
		e := d.find(id)
		switch {
		case e == nil && d.UnknownIDFails:
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		case e == nil, e.Created.Before(from):
			continue
		case d.ListsCount:
			if refusal := d.chargeEnvelope(r, e); refusal != nil {
				return refusal
			}
		}
		found = append(found, e)
	}
	return mockserver.OK(d.envelopePage(r, d.AsListed(found)))
}

func (d *mock) listByTransactions(r *mockserver.Request) *mockserver.Reply {
	var found []*mockserver.Envelope
	var statuses []mockserver.Object
	for id := range strings.SplitSeq(r.Query.Get("transaction_ids"), ",") {
		matches := slices.DeleteFunc(d.AsListed(d.transaction(id)), func(e *mockserver.Envelope) bool { return d.HideDrafts && e.State == mockserver.Draft })
		for _, e := range matches {
			statuses = append(statuses, mockserver.Object{"transactionId": id, "envelopeId": e.ID, "status": statusOf(e)})
		}
		if len(matches) == 0 {
			statuses = append(statuses, mockserver.Object{"transactionId": id, "errorDetails": errorBody("ENVELOPE_DOES_NOT_EXIST", "No envelope has this id.")})
		}
		found = append(found, matches...)
	}
	if d.StatusesOnly {
		return mockserver.OK(mockserver.Object{"envelopeTransactionStatuses": statuses})
	}
	return mockserver.OK(d.envelopePage(r, found))
}

// envelopePage applies the status filter. Without one, it leaves drafts out.
func (d *mock) envelopePage(r *mockserver.Request, all []*mockserver.Envelope) mockserver.Object {
	wanted := cmp.Or(r.Query.Get("status"), "sent,delivered,completed,declined,voided")
	all = slices.DeleteFunc(all, func(e *mockserver.Envelope) bool { return !listHas(wanted, statusOf(e)) })
	return d.page(r, "envelopes", all, func(e *mockserver.Envelope) mockserver.Object { return d.envelopeForm(e, r.Query.Get("include")) })
}

func (d *mock) page(r *mockserver.Request, name string, all []*mockserver.Envelope, form func(*mockserver.Envelope) mockserver.Object) mockserver.Object {
	count := min(max(numberOr(r.Query.Get("count"), 1000), 1), 1000)
	start := min(max(numberOr(r.Query.Get("start_position"), 0), 0), len(all))
	end := min(start+count, len(all))
	items := []mockserver.Object{}
	for _, e := range all[start:end] {
		items = append(items, form(e))
	}
	page := mockserver.Object{
		"resultSetSize": strconv.Itoa(len(items)), "totalSetSize": strconv.Itoa(len(all)),
		"startPosition": strconv.Itoa(start), "endPosition": strconv.Itoa(end - 1),
	}
	if len(items) > 0 || !d.OmitEmptyList {
		page[name] = items
	}
	return page
}

// download also serves an unfinished envelope's files, unsigned.
func (d *mock) download(r *mockserver.Request, e *mockserver.Envelope) *mockserver.Reply {
	id := r.PathValue("document")
	if id == "certificate" {
		if d.LateCertificate && e.State != mockserver.Signed {
			return d.wrongStatus()
		}
		return mockserver.PDFReply("file", "Summary.pdf", mockserver.AuditTrail(e))
	}
	var pdf []byte
	for _, f := range e.Files {
		switch {
		case id != f.ID && id != "combined":
		case e.State == mockserver.Signed:
			pdf = append(pdf, f.SignedData()...)
		default:
			pdf = append(pdf, f.Data...)
		}
	}
	if pdf == nil {
		return d.missing("DOCUMENT_DOES_NOT_EXIST")
	}
	if id == "combined" && r.Query.Get("certificate") != "false" {
		pdf = append(pdf, mockserver.AuditTrail(e)...)
	}
	return mockserver.PDFReply("file", id+".pdf", pdf)
}
