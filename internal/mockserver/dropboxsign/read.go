package mockserver

import (
	"encoding/json"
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

// dropboxRequestForm is a struct and not an object, because a test with many faults encodes
// thousands of pages of them. A field of type any can be null.
type dropboxRequestForm struct {
	ID          string              `json:"signature_request_id"`
	Title       string              `json:"title"`
	Subject     any                 `json:"subject"`
	Message     any                 `json:"message"`
	Metadata    json.RawMessage     `json:"metadata"`
	TestMode    bool                `json:"test_mode"`
	Requester   string              `json:"requester_email_address"`
	CreatedAt   int64               `json:"created_at"`
	ExpiresAt   any                 `json:"expires_at"`
	RedirectURL any                 `json:"signing_redirect_url"`
	IsComplete  bool                `json:"is_complete"`
	IsDeclined  bool                `json:"is_declined"`
	HasError    bool                `json:"has_error"`
	CC          []string            `json:"cc_email_addresses"`
	TemplateIDs []string            `json:"template_ids,omitempty"`
	Signatures  []dropboxSignerForm `json:"signatures"`
}

type dropboxSignerForm struct {
	ID            string `json:"signature_id"`
	Email         string `json:"signer_email_address"`
	Name          string `json:"signer_name"`
	Role          any    `json:"signer_role"`
	Order         any    `json:"order"`
	Status        string `json:"status_code"`
	DeclineReason any    `json:"decline_reason"`
	SignedAt      any    `json:"signed_at"`
	ViewedAt      any    `json:"last_viewed_at"`
	RemindedAt    any    `json:"last_reminded_at"`
}

func (d *dropbox) describe(sr *dropboxRequest) dropboxRequestForm {
	form := dropboxRequestForm{
		ID: sr.id, Title: sr.title, Subject: orNull(sr.subject), Message: orNull(sr.message), Metadata: sr.metadataJSON,
		TestMode: sr.testMode, Requester: dropboxSender, CreatedAt: sr.created.Unix(), ExpiresAt: dropboxTime(sr.expires),
		RedirectURL: orNull(sr.returnURL), IsComplete: sr.state == signed, IsDeclined: sr.state == declined, HasError: sr.failure != "",
		CC: []string{},
	}
	for _, p := range sr.recipients {
		if p.cc {
			form.CC = append(form.CC, p.email)
		} else {
			form.Signatures = append(form.Signatures, d.describeSigner(sr, p))
		}
	}
	if sr.source != nil {
		form.TemplateIDs = []string{sr.source.id}
	}
	return form
}

func (d *dropbox) describeSigner(sr *dropboxRequest, p *recipient) dropboxSignerForm {
	form := dropboxSignerForm{
		ID: dropboxSignatureID(p), Email: p.email, Name: p.name, Role: orNull(p.role), Status: d.statusCode(sr, p),
		DeclineReason: orNull(p.reason), ViewedAt: dropboxTime(p.opened), RemindedAt: dropboxTime(sr.reminded[p]),
	}
	if sr.sequential {
		form.Order = p.order
	}
	if p.state == signed {
		form.SignedAt = p.acted.Unix()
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
