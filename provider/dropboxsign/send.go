package dropboxsign

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// The vendor's limits.
const (
	maxTitle   = 255
	maxSubject = 255
	maxMessage = 5000
	maxDays    = 90
)

// SendEnvelope implements [signpace.EnvelopeSender].
func (p *provider) SendEnvelope(ctx context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	in := params.Invitation()
	in.Title = cmp.Or(in.Title, wire.Clip(params.Files[0].Name, maxTitle))
	body, err := p.newBody(in)
	if err != nil {
		return nil, err
	}
	body["title"] = wire.Or(params.Title, in.Title)
	if err := p.addPeople(body, params); err != nil {
		return nil, err
	}
	fields, err := addFields(body, params)
	if err != nil {
		return nil, err
	}
	extra, err := markedExtra(call, in)
	if err != nil {
		return nil, err
	}
	extra, err = withForm(extra, fields)
	if err != nil {
		return nil, err
	}
	if _, err := completeBody(body, extra, params.ExpiresInDays); err != nil {
		return nil, err
	}
	return p.sendOnce(ctx, call, func(ctx context.Context) (*signpace.Envelope, error) {
		complete, err := completeBody(body, extra, params.ExpiresInDays)
		if err != nil {
			return nil, err
		}
		form, err := toForm(complete, params.Files)
		if err != nil {
			return nil, err
		}
		env, err := create(ctx, call, signpace.Request{Path: sendPath(in), Form: form})
		if err == nil && slices.ContainsFunc(params.Signers, func(s signpace.Signer) bool { return len(s.Fields) > 0 }) {
			// The vendor checks fields against the files only after it has answered, and mails nobody if they don't fit.
			replaceMail(env, signpace.MailSent, signpace.MailUnknown)
		}
		return env, err
	})
}

func sendPath(in signpace.Invitation) string {
	if in.InApp {
		return "/signature_request/create_embedded"
	}
	return "/signature_request/send"
}

func (p *provider) newBody(in signpace.Invitation) (wire.Object, error) {
	switch {
	case in.ExpiresInDays > maxDays:
		return nil, wire.Invalid("ExpiresInDays", "Dropbox Sign allows %d days at most", maxDays)
	case in.InApp && p.clientID == "":
		return nil, wire.Invalid("InApp", "Dropbox Sign needs the client id of your API app; pass dropboxsign.WithClientID to dropboxsign.New")
	case in.InApp && in.ReturnURL != "":
		return nil, wire.Unsupported("ReturnURL", "Dropbox Sign has none for InApp, where the signer stays in your page's iframe")
	}
	body := wire.Object{"allow_decline": wire.Default(true)}
	wire.Set(body, "title", in.Title)
	wire.Set(body, "subject", in.Subject)
	wire.Set(body, "message", in.Message)
	wire.Set(body, "signing_redirect_url", in.ReturnURL)
	wire.Set(body, "client_id", p.clientID)
	wire.Set(body, "test_mode", p.testMode)
	if _, given := in.Extra["test_mode"]; given {
		return nil, wire.Invalid("Extra", "test_mode has a rate limit of its own; set it with dropboxsign.WithTestMode")
	}
	return body, cmp.Or(
		wire.CheckLength("Title", in.Title, maxTitle), wire.CheckLength("Subject", in.Subject, maxSubject), wire.CheckLength("Message", in.Message, maxMessage),
		wire.Reserved("Extra", in.Extra, "files", "file_urls", "signers", "grouped_signers", "template_ids"),
	)
}

// completeBody returns body with the expiry and extra. A send calls it once to find a conflict before any
// request, and again just before the one that mails, since the expiry counts from then.
func completeBody(body, extra wire.Object, expiresInDays int) (wire.Object, error) {
	if expiresInDays > 0 {
		body = maps.Clone(body)
		body["expires_at"] = expiry(expiresInDays).Unix()
	}
	return extend(body, extra)
}

// extend adds the caller's Extra, which may not name a field or a role that body has.
func extend(body, extra wire.Object) (wire.Object, error) {
	return wire.Extend("Extra", body, extra, "name", "api_id", "role")
}

// expiry adds two hours, because the vendor rounds down to the hour and refuses less than a day,
// and the request may yet wait for its turn. It stays an hour inside the vendor's longest time.
func expiry(days int) time.Time {
	const day = 24 * time.Hour
	return time.Now().Add(min(time.Duration(days)*day+2*time.Hour, maxDays*day-time.Hour))
}

// toForm gives each top-level key one part, which holds a string as it is and any other value as JSON.
func toForm(body wire.Object, files []signpace.File) ([]signpace.FormPart, error) {
	var form []signpace.FormPart
	for _, name := range slices.Sorted(maps.Keys(body)) {
		text, err := wire.Encode(body[name])
		if err == nil && text[0] == '"' {
			err = json.Unmarshal([]byte(text), &text)
		} else if text == "null" {
			continue
		}
		if err != nil {
			return nil, wire.Invalid("Extra", "%q can't be encoded as JSON: %s", name, err)
		}
		form = append(form, signpace.FormPart{Name: name, Value: text})
	}
	for i, file := range files {
		// The vendor may choose how to convert a file by its name.
		if extension := wire.Extension(file); extension != "pdf" && !strings.EqualFold(path.Ext(file.Name), "."+extension) {
			file.Name += "." + extension
		}
		form = append(form, signpace.FormPart{Name: fmt.Sprintf("files[%d]", i), File: &file})
	}
	return form, nil
}

// create makes the one request that mails.
func create(ctx context.Context, call *signpace.Call, req signpace.Request) (*signpace.Envelope, error) {
	req.Method = http.MethodPost
	reply, err := exchange(ctx, call, req)
	if err != nil {
		return nil, err
	}
	return reply.envelope(), nil
}
