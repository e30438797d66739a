package docusign

import (
	"slices"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/mockserver"
)

const phoneWorkflowID = "00000000-0000-4000-8000-000000000003"

// protection is what a recipient needs besides their link.
type protection struct {
	AccessCode           string
	IdentityVerification *struct {
		WorkflowID   string
		InputOptions []identityInput
	}
	// These are the older way to ask for a code by SMS.
	RequireIDLookup   string
	SMSAuthentication struct{ SenderProvidedNumbers []string }
}

type identityInput struct {
	PhoneNumberList []struct{ CountryCode, Number string }
}

func (in identityInput) hasPhone() bool {
	return len(in.PhoneNumberList) > 0 && in.PhoneNumberList[0].CountryCode != "" && in.PhoneNumberList[0].Number != ""
}

// invalidField returns the name of a field that Docusign would refuse, if there is one.
func (p protection) invalidField() string {
	check := p.IdentityVerification
	switch {
	case utf8.RuneCountInString(p.AccessCode) > 50:
		return "accessCode"
	case check != nil && (check.WorkflowID != phoneWorkflowID || !slices.ContainsFunc(check.InputOptions, identityInput.hasPhone)):
		return "identityVerification"
	}
	return ""
}

func (p protection) applyTo(r *mockserver.Recipient) {
	if p.AccessCode != "" {
		r.AccessCode = p.AccessCode
	}
	if p.IdentityVerification != nil || p.RequireIDLookup == "true" && len(p.SMSAuthentication.SenderProvidedNumbers) > 0 {
		r.SecondFactor = true
	}
}

func (*mock) listWorkflows(*mockserver.Request) *mockserver.Reply {
	workflow := mockserver.Object{"workflowId": phoneWorkflowID, "defaultName": "Phone Authentication"}
	return mockserver.OK(mockserver.Object{"identityVerification": []mockserver.Object{workflow}})
}
