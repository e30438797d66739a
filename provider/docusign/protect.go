package docusign

import (
	"context"
	"regexp"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

const maxAccessCode = 50

func checkProtection(prefix string, p signpace.Protection) error {
	if wire.Length(string(p.AccessCode)) > maxAccessCode {
		return wire.Invalid(prefix+"Protection.AccessCode", "Docusign takes %d characters at most", maxAccessCode)
	}
	return nil
}

// phoneWorkflow returns the id of the account's workflow that sends a code to a phone.
func phoneWorkflow(ctx context.Context, call *signpace.Call) (string, error) {
	var reply struct {
		Workflows []struct {
			ID   string `json:"workflowId"`
			Name string `json:"defaultName"`
		} `json:"identityVerification"`
	}
	if err := call.Do(ctx, signpace.Request{Path: "/identity_verification"}, &reply); err != nil {
		return "", err
	}
	for _, w := range reply.Workflows {
		if strings.EqualFold(w.Name, "Phone Authentication") && w.ID != "" {
			return w.ID, nil
		}
	}
	return "", wire.Unsupported("Protection.SecondFactor", "the Docusign account has no Phone Authentication workflow; ask Docusign to turn it on")
}

// countryCode matches the start of an international number. By ITU E.164, a country code has three
// digits unless it is one of those listed first.
var countryCode = regexp.MustCompile(`^(?:[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3})`)

// phoneCheck returns a recipient's identityVerification.
func phoneCheck(workflowID, phone string) wire.Object {
	digits := strings.TrimPrefix(phone, "+")
	country := countryCode.FindString(digits)
	numbers := []wire.Object{{"countryCode": country, "number": digits[len(country):]}}
	return wire.Object{
		"workflowId":   workflowID,
		"inputOptions": []wire.Object{{"name": "phone_number_list", "valueType": "PhoneNumberList", "phoneNumberList": numbers}},
	}
}
