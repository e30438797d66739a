package documenso

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/signpace/signpace/internal/mockserver"
)

// settingsInput is a request's "meta", or the "override" of a template's.
type settingsInput struct {
	Title, SigningOrder, Subject, Message string
	DistributionMethod, RedirectURL       string
	EnvelopeExpirationPeriod              periodInput
	ReminderSettings                      *struct{ SendAfter, RepeatEvery *periodInput }
}

type periodInput struct {
	Unit     string
	Amount   int
	Disabled bool
}

// duration takes a month as 30 days. It returns zero if no period was given.
func (p periodInput) duration() time.Duration {
	if p.Disabled {
		return 100 * 365 * mockserver.Day
	}
	return time.Duration(p.Amount*cmp.Or(map[string]int{"week": 7, "month": 30, "year": 365}[p.Unit], 1)) * mockserver.Day
}

func (in settingsInput) malformed() bool {
	target, err := url.Parse(in.RedirectURL)
	badURL := in.RedirectURL != "" && (err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https")
	reminders := in.ReminderSettings
	return badURL || !slices.Contains([]string{"", "EMAIL", "NONE"}, in.DistributionMethod) ||
		utf8.RuneCountInString(in.Subject) > 254 || utf8.RuneCountInString(in.Message) > 5000 ||
		reminders != nil && (reminders.SendAfter == nil || reminders.RepeatEvery == nil)
}

// apply changes only the settings that were given.
func (in settingsInput) apply(e *mockserver.Envelope) {
	e.Subject, e.Message = cmp.Or(in.Subject, e.Subject), cmp.Or(in.Message, e.Message)
	e.ReturnURL = cmp.Or(in.RedirectURL, e.ReturnURL)
	e.Lifetime = cmp.Or(in.EnvelopeExpirationPeriod.duration(), e.Lifetime)
	if reminders := in.ReminderSettings; reminders != nil {
		e.RemindEvery = reminders.RepeatEvery.duration()
		if reminders.SendAfter.Disabled || reminders.RepeatEvery.Disabled {
			e.RemindEvery = 0
		}
	}
	if in.SigningOrder != "" {
		e.Sequential = in.SigningOrder == "SEQUENTIAL"
	}
	if in.DistributionMethod != "" {
		e.Silent = in.DistributionMethod == "NONE"
	}
}

func settingsForm(e *mockserver.Envelope) mockserver.Object {
	return mockserver.Object{
		"signingOrder": either(e.Sequential, "SEQUENTIAL", "PARALLEL"), "distributionMethod": either(e.Silent, "NONE", "EMAIL"),
		"subject": mockserver.OrNull(e.Subject), "message": mockserver.OrNull(e.Message), "redirectUrl": mockserver.OrNull(e.ReturnURL),
		"timezone": "Etc/UTC", "dateFormat": "yyyy-MM-dd hh:mm a",
	}
}

// update changes an envelope's settings. Existing links keep their expiry, and a new period applies
// from the next redistribute.
func (d *mock) update(r *mockserver.Request) *mockserver.Reply {
	var in struct {
		EnvelopeID string
		Data       struct {
			Title, ExternalID                  string
			GlobalAccessAuth, GlobalActionAuth []string
		}
		Meta settingsInput
	}
	if json.Unmarshal(r.Body, &in) != nil || in.Meta.malformed() || unknownAccessAuth(in.Data.GlobalAccessAuth) {
		return d.invalidInput(r)
	}
	if len(in.Data.GlobalActionAuth) > 0 {
		return d.refuseActionAuth(r)
	}
	e := d.EnvelopeByID[in.EnvelopeID]
	if e == nil {
		return d.Failure(r, http.StatusNotFound, "", "Envelope not found")
	}
	in.Meta.apply(e)
	d.setGlobalAccessAuth(e, in.Data.GlobalAccessAuth)
	e.Title, e.ExternalID = cmp.Or(in.Data.Title, e.Title), cmp.Or(strings.TrimSpace(in.Data.ExternalID), e.ExternalID)
	d.search = searchIndex{}
	return mockserver.OK(d.coreForm(e))
}
