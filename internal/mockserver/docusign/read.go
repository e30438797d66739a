package mockserver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// docusignTime writes the zero time as nothing.
func docusignTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.0000000Z")
}

// docusignForm drops empty texts, as Docusign leaves out what is not set.
func docusignForm(form object) object {
	for name, value := range form {
		if value == "" {
			delete(form, name)
		}
	}
	return form
}

func docusignHas(commaList, item string) bool {
	return slices.Contains(strings.Split(strings.ToLower(commaList), ","), item)
}

func docusignStatus(e *envelope) string {
	if e.state == pending && !slices.ContainsFunc(e.recipients, func(r *recipient) bool { return !r.cc && r.opened.IsZero() }) {
		return "delivered"
	}
	return map[string]string{draft: "created", pending: "sent", signed: "completed", declined: "declined", cancelled: "voided"}[e.state]
}

func (d *docusign) recipientStatus(r *recipient) string {
	switch {
	case r.envelope.state == draft, r.cc && r.envelope.state != signed, r.state == pending && !r.awaited():
		return "created"
	case r.state == signed:
		return "completed"
	case r.state == declined:
		return "declined"
	case !r.opened.IsZero():
		return "delivered"
	case d.person(r).bounced:
		return "autoresponded"
	}
	return "sent"
}

func (d *docusign) get(r *request, e *envelope) *reply {
	return ok(d.envelopeForm(e, r.query.Get("include")))
}

func (d *docusign) envelopeForm(e *envelope, include string) object {
	details := d.detailsOf(e)
	form := object{
		"envelopeId": e.id, "status": docusignStatus(e), "emailSubject": e.subject, "emailBlurb": e.message, "voidedReason": details.voidedReason,
		"createdDateTime": docusignTime(e.created), "sentDateTime": docusignTime(details.sent), "deletedDateTime": docusignTime(e.deleted),
	}
	if e.state == draft { // a lagging list shows a sent envelope as a draft
		delete(form, "sentDateTime")
	}
	if len(e.recipients) > 0 {
		form["expireDateTime"] = docusignTime(e.recipients[0].expires)
	}
	if e.state == signed {
		form["completedDateTime"] = docusignTime(e.finished)
	}
	if docusignHas(include, "recipients") {
		form["recipients"] = d.recipientsForm(e)
	}
	if docusignHas(include, "custom_fields") {
		form["customFields"] = object{"textCustomFields": append([]docusignCustomField{}, details.customFields...)}
	}
	if docusignHas(include, "documents") {
		var documents []object
		for _, f := range e.files {
			documents = append(documents, object{"documentId": f.id, "name": f.name})
		}
		form["envelopeDocuments"] = append(documents, object{"documentId": "certificate", "name": "Summary"})
	}
	return docusignForm(form)
}

func (d *docusign) recipientsForm(e *envelope) object {
	signers, copies := []object{}, []object{}
	for _, r := range e.recipients {
		p := d.person(r)
		form := object{
			"recipientId": p.id, "recipientIdGuid": r.id, "email": r.email, "name": r.name, "roleName": p.roleName, "clientUserId": p.clientUserID,
			"routingOrder": strconv.Itoa(max(r.order, 1)), "status": d.recipientStatus(r), "declinedReason": r.reason,
			"sentDateTime": docusignTime(r.mailed), "deliveredDateTime": docusignTime(r.opened),
		}
		if r.state == signed {
			form["signedDateTime"] = docusignTime(r.acted)
		}
		if r.cc {
			copies = append(copies, docusignForm(form))
		} else {
			signers = append(signers, docusignForm(form))
		}
	}
	return object{"signers": signers, "carbonCopies": copies, "recipientCount": strconv.Itoa(len(e.recipients))}
}

func (d *docusign) list(r *request) *reply {
	switch {
	case r.query.Has("envelope_ids"):
		return d.listByIDs(r)
	case r.query.Has("transaction_ids"):
		return d.listByTransactions(r)
	}
	from, err := time.Parse(time.RFC3339, r.query.Get("from_date"))
	if err != nil {
		return d.invalid("from_date")
	}
	all := d.envelopes
	if r.query.Has("custom_field") {
		all = d.byCustomField[r.query.Get("custom_field")]
	}
	for _, e := range all {
		d.expireIfDue(e)
	}
	found := slices.DeleteFunc(slices.Clone(d.lagging(all)), func(e *envelope) bool {
		changed := cmp.Or(e.finished, d.detailsOf(e).sent, e.created)
		return e.template || !e.deleted.IsZero() || changed.Before(from) || !d.mentions(e, r.query.Get("search_text"))
	})
	if r.query.Get("order") == "desc" {
		slices.Reverse(found)
	}
	return ok(d.envelopePage(r, found))
}

func (d *docusign) mentions(e *envelope, search string) bool {
	if search == "" {
		return true
	}
	texts := append(e.searchedTexts(), e.message)
	for _, f := range d.detailsOf(e).customFields {
		texts = append(texts, f.Value)
	}
	return d.contains(strings.Join(texts, "\n"), search)
}

func (d *docusign) contains(text, search string) bool {
	if d.ExactSearch {
		return strings.Contains(text, search)
	}
	return strings.Contains(strings.ToLower(text), strings.ToLower(search))
}

func (d *docusign) listByIDs(r *request) *reply {
	var found []*envelope
	for id := range strings.SplitSeq(r.query.Get("envelope_ids"), ",") {
		e := d.find(id)
		switch {
		case e == nil && d.UnknownIDFails:
			return d.missing("ENVELOPE_DOES_NOT_EXIST")
		case e == nil:
			continue
		case d.ListsCount:
			if refusal := d.chargeEnvelope(r, e); refusal != nil {
				return refusal
			}
		}
		found = append(found, e)
	}
	return ok(d.envelopePage(r, d.lagging(found)))
}

func (d *docusign) listByTransactions(r *request) *reply {
	var found []*envelope
	var statuses []object
	for id := range strings.SplitSeq(r.query.Get("transaction_ids"), ",") {
		matches := slices.DeleteFunc(d.lagging(d.transaction(id)), func(e *envelope) bool { return d.HideDrafts && e.state == draft })
		for _, e := range matches {
			statuses = append(statuses, object{"transactionId": id, "envelopeId": e.id, "status": docusignStatus(e)})
		}
		if len(matches) == 0 {
			statuses = append(statuses, object{"transactionId": id, "errorDetails": docusignError("ENVELOPE_DOES_NOT_EXIST", "No envelope has this id.")})
		}
		found = append(found, matches...)
	}
	if d.StatusesOnly {
		return ok(object{"envelopeTransactionStatuses": statuses})
	}
	return ok(d.envelopePage(r, found))
}

// envelopePage applies the status filter. Without one, it leaves drafts out.
func (d *docusign) envelopePage(r *request, all []*envelope) object {
	wanted := cmp.Or(r.query.Get("status"), "sent,delivered,completed,declined,voided")
	all = slices.DeleteFunc(all, func(e *envelope) bool { return !docusignHas(wanted, docusignStatus(e)) })
	return d.page(r, "envelopes", all, func(e *envelope) object { return d.envelopeForm(e, r.query.Get("include")) })
}

func (d *docusign) page(r *request, name string, all []*envelope, form func(*envelope) object) object {
	count := min(max(docusignNumber(r.query.Get("count"), 1000), 1), 1000)
	start := min(max(docusignNumber(r.query.Get("start_position"), 0), 0), len(all))
	end := min(start+count, len(all))
	items := []object{}
	for _, e := range all[start:end] {
		items = append(items, form(e))
	}
	page := object{
		"resultSetSize": strconv.Itoa(len(items)), "totalSetSize": strconv.Itoa(len(all)),
		"startPosition": strconv.Itoa(start), "endPosition": strconv.Itoa(end - 1),
	}
	if len(items) > 0 || !d.OmitEmptyList {
		page[name] = items
	}
	return page
}

// download also serves an unfinished envelope's files, unsigned.
func (d *docusign) download(r *request, e *envelope) *reply {
	id := r.pathValue("document")
	if id == "certificate" {
		if d.LateCertificate && e.state != signed {
			return d.wrongStatus()
		}
		return pdfReply("file", "Summary.pdf", auditTrail(e))
	}
	var pdf []byte
	for _, f := range e.files {
		switch {
		case id != f.id && id != "combined":
		case e.state == signed:
			pdf = append(pdf, f.signed()...)
		default:
			pdf = append(pdf, f.data...)
		}
	}
	if pdf == nil {
		return d.missing("DOCUMENT_DOES_NOT_EXIST")
	}
	if id == "combined" && r.query.Get("certificate") != "false" {
		pdf = append(pdf, auditTrail(e)...)
	}
	return pdfReply("file", id+".pdf", pdf)
}
