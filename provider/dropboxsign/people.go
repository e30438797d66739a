package dropboxsign

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// The vendor's limits on the length of an access code.
const minAccessCode, maxAccessCode = 4, 12

// ccInTurn is why a CC can't come before a signer.
const ccInTurn = "Dropbox Sign gives a CC no turn in the order; put them after the signers"

// person uses the address for a missing name, which the vendor requires.
func person(email, name string, protection signpace.Protection) wire.Object {
	p := wire.Object{"email_address": email, "name": wire.Or(name, email)}
	wire.Set(p, "pin", string(protection.AccessCode))
	if protection.SecondFactor {
		p["sms_phone_number"], p["sms_phone_number_type"] = protection.Phone, "authentication"
	}
	return p
}

// checkProtection takes the name of the parameter that has the protection.
func (p *provider) checkProtection(field string, protection signpace.Protection) error {
	code := string(protection.AccessCode)
	switch {
	case code != "" && (utf8.RuneCountInString(code) < minAccessCode || wire.Length(code) > maxAccessCode):
		return wire.Invalid(field+".Protection.AccessCode", "Dropbox Sign takes %d to %d characters", minAccessCode, maxAccessCode)
	case protection.SecondFactor && p.testMode:
		return wire.Unsupported(field+".Protection.SecondFactor", "Dropbox Sign sends no SMS in test mode")
	}
	return nil
}

func (p *provider) addPeople(body wire.Object, params signpace.SendParams) error {
	var (
		signers []wire.Object
		copied  []string
	)
	for i, s := range params.Signers {
		field := fmt.Sprintf("Signers[%d]", i)
		switch {
		case s.Role == signpace.RoleCC && len(s.Extra) > 0:
			return wire.Unsupported(field+".Extra", "Dropbox Sign takes only the address of a CC")
		case s.Role == signpace.RoleCC:
			copied = append(copied, s.Email)
			continue
		case params.Sequential && copied != nil:
			return wire.Unsupported(field, ccInTurn)
		}
		if err := cmp.Or(p.checkProtection(field, s.Protection), wire.Reserved(field+".Extra", s.Extra, "email_address")); err != nil {
			return err
		}
		signer := person(s.Email, s.Name, s.Protection)
		if params.Sequential {
			signer["order"] = i
		}
		signer, err := wire.Extend(field+".Extra", signer, s.Extra)
		if err != nil {
			return err
		}
		signers = append(signers, signer)
	}
	body["signers"] = signers
	if copied = slices.Concat(copied, params.CC); len(copied) > 0 {
		body["cc_email_addresses"] = copied
	}
	return nil
}
