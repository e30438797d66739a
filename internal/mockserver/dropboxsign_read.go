package mockserver

import (
	"net/http"
	"slices"
	"time"
)

// withRequest finds the signature request that the path names.
func (d *dropbox) withRequest(handle func(*request, *dropboxRequest) *reply) handler {
	return func(r *request) *reply {
		sr := d.requests[r.pathValue("id")]
		switch {
		case sr == nil:
			return d.notFound(r)
		case !sr.deleted.IsZero():
			return d.failure(r, http.StatusGone, "", "This resource has been deleted")
		}
		return handle(r, sr)
	}
}

func (d *dropbox) get(_ *request, sr *dropboxRequest) *reply {
	return ok(object{"signature_request": d.describe(sr)})
}

func (d *dropbox) describe(sr *dropboxRequest) object {
	signatures, copies := []object{}, []string{}
	for _, p := range sr.recipients {
		if p.cc {
			copies = append(copies, p.email)
		} else {
			signatures = append(signatures, d.describeSigner(sr, p))
		}
	}
	form := object{
		"signature_request_id": sr.id, "title": sr.title, "subject": orNull(sr.subject), "message": orNull(sr.message),
		"metadata": object{}, "test_mode": sr.testMode, "requester_email_address": dropboxSender,
		"created_at": sr.created.Unix(), "expires_at": dropboxTime(sr.expires), "signing_redirect_url": orNull(sr.returnURL),
		"is_complete": sr.state == signed, "is_declined": sr.state == declined, "has_error": sr.failure != "",
		"cc_email_addresses": copies, "signatures": signatures,
	}
	if sr.metadata != nil {
		form["metadata"] = sr.metadata
	}
	if sr.source != nil {
		form["template_ids"] = []string{sr.source.id}
	}
	return form
}

func (d *dropbox) describeSigner(sr *dropboxRequest, p *recipient) object {
	form := object{
		"signature_id": dropboxSignatureID(p), "signer_email_address": p.email, "signer_name": p.name, "signer_role": orNull(p.role),
		"order": nil, "status_code": d.statusCode(sr, p), "decline_reason": orNull(p.reason),
		"signed_at": nil, "last_viewed_at": dropboxTime(p.opened), "last_reminded_at": dropboxTime(sr.reminded[p]),
	}
	if sr.sequential {
		form["order"] = p.order
	}
	if p.state == signed {
		form["signed_at"] = p.acted.Unix()
	}
	return form
}

func (d *dropbox) statusCode(sr *dropboxRequest, p *recipient) string {
	switch {
	case sr.failure != "":
		return sr.failure
	case p.state != pending:
		return p.state
	case p.expired(d.now()):
		return "expired"
	case sr.bounced[p] && !d.hidesBounce:
		return "error_invalid_email"
	}
	return "awaiting_signature"
}

// dropboxTime writes a time in Unix seconds, and the zero time as null.
func dropboxTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Unix()
}

func (sr *dropboxRequest) isExpired(now time.Time) bool {
	return sr.state == pending && slices.ContainsFunc(sr.recipients, func(p *recipient) bool { return p.expired(now) })
}

// download gives the unsigned PDF until everyone has signed, as the vendor does. The mock can't
// merge PDFs, so it gives the first file, with comments for the other files and the audit trail.
func (d *dropbox) download(r *request, sr *dropboxRequest) *reply {
	switch {
	case r.query.Has("file_type") && r.query.Get("file_type") != "pdf":
		return d.badRequest(r, "The mock has only the file_type pdf")
	case sr.failure != "":
		return d.failure(r, http.StatusUnprocessableEntity, "", "The files could not be processed.")
	case sr.isExpired(r.now) && d.refusesExpired:
		return d.failure(r, http.StatusForbidden, "signature_request_expired", "The signature request has expired.")
	case sr.state != signed:
		return pdfReply("attachment", sr.files[0].name, sr.files[0].data)
	case d.prepareTime > 0 && r.now.Sub(sr.finished) < d.prepareTime:
		return d.failure(r, http.StatusConflict, "", "Files are still being processed. Please try again later.")
	}
	pdf := sr.files[0].signed()
	for _, f := range sr.files[1:] {
		pdf = append(pdf, "% merged with "+f.name+"\n"...)
	}
	return pdfReply("attachment", sr.files[0].name, append(pdf, "% Audit trail of "+sr.id+"\n"...))
}

func (d *dropbox) signURL(r *request) *reply {
	p := d.signers[r.pathValue("id")]
	switch {
	case p == nil || !p.envelope.silent:
		return d.badRequest(r, "No embedded signature has this id")
	case !p.envelope.deleted.IsZero():
		return d.failure(r, http.StatusGone, "", "This resource has been deleted")
	case p.state != pending:
		return d.failure(r, http.StatusConflict, "", "This request has already been signed")
	}
	expires := r.now.Add(time.Hour)
	return ok(object{"embedded": object{"sign_url": d.issueLink(p, briefLink{expires: expires}), "expires_at": expires.Unix()}})
}
