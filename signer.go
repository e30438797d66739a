package signpace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// Signer is a person on an envelope. They sign, unless Role says otherwise.
type Signer struct {
	Email, Name string
	Role        Role
	// Fields say where to sign, and what to fill in. If a signer has none, the vendor's own tags in
	// the PDF apply, or else a default place.
	Fields     []Field
	Protection Protection
	// Extra holds further fields for the vendor's signer, under its own names, as in [SendParams].
	Extra map[string]any
}

// Role is what a [Signer] is asked to do.
type Role string

// The roles. [Offers] says which a vendor has.
const (
	RoleSigner   Role = ""
	RoleApprover Role = "approver" // approves, and needs no signature field
	RoleViewer   Role = "viewer"   // must open the envelope, and has no fields
	RoleCC       Role = "cc"       // gets a copy, and has no fields
)

// acts reports whether the role decides on an envelope, and so may have fields.
func (r Role) acts() bool { return r == RoleSigner || r == RoleApprover }

// Protection is what a person needs, besides their link, to open an envelope. If the vendor can't
// apply it, the send fails before any request.
type Protection struct {
	AccessCode AccessCode
	// SecondFactor has the vendor send the person a code: by SMS to Phone, or by mail at a vendor
	// that has no SMS.
	SecondFactor bool
	Phone        string // in international form, such as +41791234567
}

// AccessCode is a secret that you tell a person by some other way than the invitation.
//
// It never prints. It can't be encoded as JSON either, because that is how slog's JSON handler logs
// any slice or struct that holds one. To store a code, copy it to a string field of your own. It
// decodes from JSON as any string does.
type AccessCode string

func notOffered(profile Profile, field string) error {
	return &Error{Kind: errors.ErrUnsupported, Field: field, Message: profile.Name + " is not known to offer it"}
}

func (s *Signer) prepare(index, files int, profile Profile, what fingerprint.Content) (err error) {
	field, entry := fmt.Sprintf("Signers[%d]", index), "signer"+strconv.Itoa(index)
	if err := preparePerson(&s.Email, s.Name, field); err != nil {
		return err
	}
	what.AddPerson(entry, s.Email, s.Name)
	if err := s.Role.check(profile, field, len(s.Fields)); err != nil {
		return err
	}
	what.Add(entry+".role", string(s.Role))
	if err := s.Protection.describe(profile, field, entry, what); err != nil {
		return err
	}
	if s.Role == RoleCC && s.Protection != (Protection{}) {
		return invalid(field+".Protection", "a CC is mailed their copy, which no code protects")
	}
	s.Fields, err = prepareFields(s.Fields, files, profile, field)
	if err != nil {
		return err
	}
	for i, f := range s.Fields {
		f.describe(entry, i, what)
	}
	return addExtra(what, entry+".extra", field+".Extra", s.Extra)
}

// check takes the name of the parameter that has the role, and the number of its fields.
func (r Role) check(profile Profile, field string, fields int) error {
	offers := profile.Offers
	switch {
	case !slices.Contains([]Role{RoleSigner, RoleApprover, RoleViewer, RoleCC}, r):
		return invalid(field+".Role", "%q is not a role", r)
	case r == RoleApprover && !offers.Approvers, r == RoleViewer && !offers.Viewers, r == RoleCC && !offers.NamedCC:
		return notOffered(profile, field+".Role")
	case !r.acts() && fields > 0:
		return invalid(field+".Fields", "a %s fills in nothing, so the envelope could never be completed", r)
	}
	return nil
}

var internationalPhone = regexp.MustCompile(`^\+[1-9][0-9]{6,14}$`)

func (p Protection) describe(profile Profile, field, entry string, what fingerprint.Content) error {
	field += ".Protection"
	offers := profile.Offers
	switch {
	case p.AccessCode != "" && !offers.AccessCode:
		return notOffered(profile, field+".AccessCode")
	case p.SecondFactor && !offers.CodeBySMS && !offers.CodeByMail:
		return notOffered(profile, field+".SecondFactor")
	case p.Phone != "" && !offers.CodeBySMS:
		return notOffered(profile, field+".Phone")
	case p.Phone != "" && !p.SecondFactor:
		return invalid(field+".Phone", "is used only with SecondFactor")
	case p.SecondFactor && offers.CodeBySMS && !internationalPhone.MatchString(p.Phone):
		return invalid(field+".Phone", "%s sends the code by SMS, so it needs a number in international form, such as +41791234567", profile.Name)
	}
	// A vendor shows the fingerprint to others, who could try every short code against it. So it covers
	// only that there is a code.
	if p.AccessCode != "" {
		what.Add(entry+".accesscode", "true")
	}
	if p.SecondFactor {
		what.Add(entry+".secondfactor", "true"+p.Phone)
	}
	return checkText(field+".AccessCode", string(p.AccessCode))
}
