package letssign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const (
	maxPeople     = 20 // signers, and again observers
	maxExpiryDays = 90
	defaultRole   = "signer" // then signer2, signer3 and so on
	rolePattern   = `[a-z][a-z0-9_-]{0,40}`
)

var (
	validRole = regexp.MustCompile(`^` + rolePattern + `$`)
	marker    = regexp.MustCompile(`^\[\[\s*ls\s*:\s*(signature|initial|date|name|text)\s*:\s*(` + rolePattern + `)\s*(:[^\]]+)?\]\]$`)
)

func (*provider) SendEnvelope(ctx context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	form, err := createForm(params)
	if err != nil {
		return nil, err
	}
	var reply wire.Kept[document]
	if err := call.Do(ctx, signpace.Request{Method: http.MethodPost, Path: "/v1/signing-requests", Form: form}, &reply); err != nil {
		return nil, err
	}
	env := toEnvelope(reply)
	if env.ID == "" {
		return nil, wire.NoID(true)
	}
	env.Title = cmp.Or(env.Title, params.Files[0].Name)
	return env, nil
}

func createForm(p signpace.SendParams) ([]signpace.FormPart, error) {
	switch {
	case len(p.Files) > 1:
		return nil, wire.Unsupported("Files", "letssign takes one file per envelope")
	case len(p.Signers) > maxPeople:
		return nil, wire.Invalid("Signers", "letssign takes %d signers at most, not %d", maxPeople, len(p.Signers))
	case len(p.CC) > maxPeople:
		return nil, wire.Invalid("CC", "letssign takes %d copies at most, not %d", maxPeople, len(p.CC))
	case p.ExpiresInDays > maxExpiryDays:
		return nil, wire.Invalid("ExpiresInDays", "letssign allows %d days at most", maxExpiryDays)
	}
	if err := cmp.Or(refuseTexts(p.Invitation()), wire.Reserved("Extra", p.Extra, "file", "signers")); err != nil {
		return nil, err
	}

	fields := wire.Object{}
	var signers []wire.Object
	for i, s := range p.Signers {
		signer, err := newSigner(i, s)
		if err != nil {
			return nil, err
		}
		if p.Sequential {
			signer["signing_order"], fields["signing_mode"] = i+1, "sequential"
		}
		if len(s.Fields) > 0 {
			// Naming the mode makes it strict: without it, missing markers mean an appended page.
			fields["placement"] = "anchors"
		}
		signer, err = wire.Extend(fmt.Sprintf("Signers[%d].Extra", i), signer, s.Extra)
		if err != nil {
			return nil, err
		}
		signers = append(signers, signer)
	}
	fields["signers"] = signers
	if len(p.CC) > 0 {
		fields["observer_emails"] = p.CC
	}
	wire.Set(fields, "expires_in_days", p.ExpiresInDays)
	fields, err := wire.Extend("Extra", fields, p.Extra)
	if err != nil {
		return nil, err
	}

	form := []signpace.FormPart{{Name: "file", File: &p.Files[0]}}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, isText := fields[name].(string)
		if !isText {
			value, err = wire.Encode(fields[name])
			if err != nil {
				return nil, err
			}
		}
		form = append(form, signpace.FormPart{Name: name, Value: value})
	}
	return form, nil
}

func refuseTexts(in signpace.Invitation) error {
	for _, text := range [][2]string{{"Title", in.Title}, {"Subject", in.Subject}, {"Message", in.Message}} {
		if text[1] != "" {
			return wire.Unsupported(text[0], "letssign has no known field for it")
		}
	}
	return nil
}

// newSigner takes the signer's role from their markers, which is how the vendor
// ties the two together.
func newSigner(index int, s signpace.Signer) (wire.Object, error) {
	var role string
	for i, f := range s.Fields {
		field := fmt.Sprintf("Signers[%d].Fields[%d]", index, i)
		m := marker.FindStringSubmatch(f.Anchor)
		switch {
		case f.Anchor == "" || f.Width != 0 || f.Height != 0:
			return nil, wire.Unsupported(field, "letssign's form for positions and sizes is not known; use an Anchor alone")
		case m == nil:
			return nil, wire.Unsupported(field, "letssign finds only markers such as [[ls:signature:tenant]]")
		case m[1] != string(f.Type) && m[1]+"s" != string(f.Type):
			return nil, wire.Invalid(field, "the marker is for a %s field, and Type is %s", m[1], f.Type)
		case role != "" && role != m[2]:
			return nil, wire.Invalid(field, "one signer's markers must share a role, and these have %q and %q", role, m[2])
		}
		role = m[2]
	}
	unmarked := defaultRole
	if index > 0 {
		unmarked += strconv.Itoa(index + 1)
	}
	signer := person(s.Email, s.Name, role)
	signer["role"] = wire.Or(role, unmarked)
	return signer, wire.Reserved(fmt.Sprintf("Signers[%d].Extra", index), s.Extra, "email")
}

func person(email, name, role string) wire.Object {
	p := wire.Object{"email": email, "role": role}
	wire.Set(p, "name", name)
	return p
}

// SendTemplate implements [signpace.TemplateSender]. The vendor documents only the
// path, so the signers go as they do to create, and the reply may be only Raw.
func (*provider) SendTemplate(ctx context.Context, call *signpace.Call, p signpace.TemplateSendParams) (*signpace.Envelope, error) {
	switch {
	case len(p.Values) > 0:
		return nil, wire.Unsupported("Values", "letssign has no known field for prefilled values; if yours has, pass it in Extra")
	case p.ExpiresInDays != 0:
		return nil, wire.Unsupported("ExpiresInDays", "letssign's templates have no known field for it")
	case len(p.Recipients) > maxPeople:
		return nil, wire.Invalid("Recipients", "letssign takes %d signers at most, not %d", maxPeople, len(p.Recipients))
	}
	if err := cmp.Or(refuseTexts(p.Invitation()), wire.Reserved("Extra", p.Extra, "signers")); err != nil {
		return nil, err
	}
	var signers []wire.Object
	for i, r := range p.Recipients {
		if !validRole.MatchString(r.Slot) {
			return nil, wire.Invalid(fmt.Sprintf("Recipients[%d].Slot", i), "letssign's roles match %s, and %q does not", rolePattern, r.Slot)
		}
		signers = append(signers, person(r.Email, r.Name, r.Slot))
	}
	body, err := wire.Extend("Extra", wire.Object{"signers": signers}, p.Extra)
	if err != nil {
		return nil, err
	}
	var reply wire.Kept[document]
	err = call.Do(ctx, signpace.Request{
		Method: http.MethodPost,
		Path:   "/v1/templates/" + url.PathEscape(p.TemplateID) + "/instantiate",
		JSON:   body,
	}, &reply)
	if err != nil {
		return nil, err
	}
	return toEnvelope(reply), nil
}
