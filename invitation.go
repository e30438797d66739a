package signpace

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/signpace/signpace/internal/once/fingerprint"
)

// Invitation is the part of a send that is the same for files and for a template. It lets a
// [Provider] handle both with one function. [SendParams] documents the fields.
type Invitation struct {
	Title, Subject, Message string
	ExpiresInDays           int
	RemindEveryDays         int
	InApp                   bool
	ReturnURL, Reference    string
	Extra                   map[string]any
}

// Invitation returns the parameters that p has in common with a send from a template.
func (p SendParams) Invitation() Invitation {
	return Invitation{
		Title: p.Title, Subject: p.Subject, Message: p.Message, ExpiresInDays: p.ExpiresInDays, RemindEveryDays: p.RemindEveryDays,
		InApp: p.InApp, ReturnURL: p.ReturnURL, Reference: p.Reference, Extra: p.Extra,
	}
}

// Invitation returns the parameters that p has in common with a send of files.
func (p TemplateSendParams) Invitation() Invitation {
	return Invitation{
		Title: p.Title, Subject: p.Subject, Message: p.Message, ExpiresInDays: p.ExpiresInDays, RemindEveryDays: p.RemindEveryDays,
		InApp: p.InApp, ReturnURL: p.ReturnURL, Reference: p.Reference, Extra: p.Extra,
	}
}

const maxReference = 100 // the least that a vendor keeps

// describe leaves a zero parameter out, so that adding one changes no earlier send's fingerprint.
func (in Invitation) describe(profile Profile) (fingerprint.Content, error) {
	switch {
	case in.InApp && !profile.Offers.InApp:
		return nil, notOffered(profile, "InApp")
	case in.ReturnURL != "" && !profile.Offers.ReturnURL:
		return nil, notOffered(profile, "ReturnURL")
	case in.Reference != "" && !profile.Offers.Reference:
		return nil, notOffered(profile, "Reference")
	case in.RemindEveryDays != 0 && !profile.Offers.Reminders:
		return nil, notOffered(profile, "RemindEveryDays")
	case in.RemindEveryDays < NoReminders:
		return nil, invalid("RemindEveryDays", "is negative; to turn reminders off, use NoReminders")
	case in.ExpiresInDays < 0:
		return nil, invalid("ExpiresInDays", "is negative")
	case in.ReturnURL != "" && !isWebPage(in.ReturnURL):
		return nil, invalid("ReturnURL", "must look like https://host/path")
	case len(in.Reference) > maxReference, in.Reference != strings.TrimSpace(in.Reference), strings.ContainsFunc(in.Reference, unicode.IsControl):
		return nil, invalid("Reference", "must have at most %d bytes, no control character, and no space at either end", maxReference)
	}
	what := fingerprint.Content{}
	for _, text := range [][2]string{{"Title", in.Title}, {"Subject", in.Subject}, {"Message", in.Message}, {"ReturnURL", in.ReturnURL}, {"Reference", in.Reference}} {
		if err := checkText(text[0], text[1]); err != nil {
			return nil, err
		}
		what.Add(strings.ToLower(text[0]), text[1])
	}
	if in.ExpiresInDays > 0 {
		what.Add("expires", strconv.Itoa(in.ExpiresInDays))
	}
	if in.RemindEveryDays != 0 {
		what.Add("remind", strconv.Itoa(in.RemindEveryDays))
	}
	if in.InApp {
		what.Add("inapp", "true")
	}
	return what, addExtra(what, "extra", "Extra", in.Extra)
}

func isWebPage(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}
