package dropboxsign

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/signpace/signpace/internal/mockserver"
)

// withRequest finds the signature request that the path names.
func (d *mock) withRequest(handle func(*mockserver.Request, *signatureRequest) *mockserver.Reply) mockserver.Handler {
	return func(r *mockserver.Request) *mockserver.Reply {
		sr := d.requests[r.PathValue("id")]
		switch {
		case sr == nil:
			return d.NotFound(r)
		case !sr.Deleted.IsZero():
			return d.Failure(r, http.StatusGone, "", "This resource has been deleted")
		}
		return handle(r, sr)
	}
}

func (d *mock) get(_ *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	return mockserver.OK(mockserver.Object{"signature_request": d.describe(sr)})
}

// requestForm is a struct and not an object, because a test with many faults encodes
// thousands of pages of them. A field of type any can be null.
type requestForm struct {
	ID          string          `json:"signature_request_id"`
	Title       string          `json:"title"`
	Subject     any             `json:"subject"`
	Message     any             `json:"message"`
	Metadata    json.RawMessage `json:"metadata"`
	TestMode    bool            `json:"test_mode"`
	Requester   string          `json:"requester_email_address"`
	CreatedAt   int64           `json:"created_at"`
	ExpiresAt   any             `json:"expires_at"`
	RedirectURL any             `json:"signing_redirect_url"`
	IsComplete  bool            `json:"is_complete"`
	IsDeclined  bool            `json:"is_declined"`
	HasError    bool            `json:"has_error"`
	CC          []string        `json:"cc_email_addresses"`
	TemplateIDs []string        `json:"template_ids,omitempty"`
	Signatures  []signerForm    `json:"signatures"`
	Merged      []valueForm     `json:"custom_fields"`
	Entered     []valueForm     `json:"response_data,omitempty"`
}

type signerForm struct {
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
	HasPIN        bool   `json:"has_pin"`
	HasSMSAuth    bool   `json:"has_sms_auth"`
}

func (d *mock) describe(sr *signatureRequest) requestForm {
	form := requestForm{
		ID: sr.ID, Title: sr.Title, Subject: mockserver.OrNull(sr.Subject), Message: mockserver.OrNull(sr.Message), Metadata: sr.metadataJSON,
		TestMode: sr.testMode, Requester: senderAddress, CreatedAt: sr.Created.Unix(), ExpiresAt: unixOrNull(sr.expires),
		RedirectURL: mockserver.OrNull(sr.ReturnURL), IsComplete: sr.State == mockserver.Signed, IsDeclined: sr.State == mockserver.Declined, HasError: sr.failure != "",
		CC: []string{},
	}
	for _, p := range sr.Recipients {
		if p.CC {
			form.CC = append(form.CC, p.Email)
		} else {
			form.Signatures = append(form.Signatures, d.describeSigner(sr, p))
		}
	}
	form.Merged, form.Entered = sr.values()
	if sr.Source != nil {
		form.TemplateIDs = []string{sr.Source.ID}
	}
	return form
}

func (d *mock) describeSigner(sr *signatureRequest, p *mockserver.Recipient) signerForm {
	form := signerForm{
		ID: signatureID(p), Email: p.Email, Name: p.Name, Role: mockserver.OrNull(p.Role), Status: d.statusCode(sr, p),
		DeclineReason: mockserver.OrNull(p.Reason), ViewedAt: unixOrNull(p.Opened), RemindedAt: unixOrNull(sr.reminded[p]),
		HasPIN: p.AccessCode != "", HasSMSAuth: p.SecondFactor,
	}
	if sr.Sequential {
		form.Order = p.Order
	}
	if p.State == mockserver.Signed {
		form.SignedAt = p.Acted.Unix()
	}
	return form
}

func (d *mock) statusCode(sr *signatureRequest, p *mockserver.Recipient) string {
	switch {
	case sr.failure != "":
		return sr.failure
	case p.State != mockserver.Pending:
		return p.State
	case p.Expired(d.Now()):
		return "expired"
	case sr.bounced[p] && !d.hidesBounce:
		return "error_invalid_email"
	}
	return "awaiting_signature"
}

// unixOrNull writes a time in Unix seconds, and the zero time as null.
func unixOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Unix()
}

func (sr *signatureRequest) isExpired(now time.Time) bool {
	return sr.State == mockserver.Pending && slices.ContainsFunc(sr.Recipients, func(p *mockserver.Recipient) bool { return p.Expired(now) })
}

// download gives the unsigned PDF until everyone has signed, as the vendor does. The mock can't
// merge PDFs, so it gives the first file, with comments for the other files and the audit trail.
func (d *mock) download(r *mockserver.Request, sr *signatureRequest) *mockserver.Reply {
	switch {
	case r.Query.Has("file_type") && r.Query.Get("file_type") != "pdf":
		return d.badRequest(r, "The mock has only the file_type pdf")
	case sr.failure != "":
		return d.Failure(r, http.StatusUnprocessableEntity, "", "The files could not be processed.")
	case sr.isExpired(r.Now) && d.refusesExpired:
		return d.Failure(r, http.StatusForbidden, "signature_request_expired", "The signature request has expired.")
	case sr.State != mockserver.Signed:
		return mockserver.PDFReply("attachment", sr.Files[0].Name, sr.Files[0].Data)
	case d.prepareTime > 0 && r.Now.Sub(sr.Finished) < d.prepareTime:
		return d.Failure(r, http.StatusConflict, "", "Files are still being processed. Please try again later.")
	}
	pdf := sr.Files[0].SignedData()
	for _, f := range sr.Files[1:] {
		pdf = append(pdf, "% merged with "+f.Name+"\n"...)
	}
	return mockserver.PDFReply("attachment", sr.Files[0].Name, append(pdf, "% Audit trail of "+sr.ID+"\n"...))
}

func (d *mock) signURL(r *mockserver.Request) *mockserver.Reply {
	p := d.signers[r.PathValue("id")]
	switch {
	case p == nil || !p.Envelope.Silent:
		return d.badRequest(r, "No embedded signature has this id")
	case !p.Envelope.Deleted.IsZero():
		return d.Failure(r, http.StatusGone, "", "This resource has been deleted")
	case p.State != mockserver.Pending:
		return d.Failure(r, http.StatusConflict, "", "This request has already been signed")
	}
	expires := r.Now.Add(time.Hour)
	return mockserver.OK(mockserver.Object{"embedded": mockserver.Object{"sign_url": d.IssueBriefLink(p, mockserver.BriefLink{Expires: expires}), "expires_at": expires.Unix()}})
}
