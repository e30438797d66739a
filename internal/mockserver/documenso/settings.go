package mockserver

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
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
		return 100 * 365 * day
	}
	return time.Duration(p.Amount*cmp.Or(map[string]int{"week": 7, "month": 30, "year": 365}[p.Unit], 1)) * day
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
func (in settingsInput) apply(e *envelope) {
	e.subject, e.message = cmp.Or(in.Subject, e.subject), cmp.Or(in.Message, e.message)
	e.returnURL = cmp.Or(in.RedirectURL, e.returnURL)
	e.lifetime = cmp.Or(in.EnvelopeExpirationPeriod.duration(), e.lifetime)
	if in.SigningOrder != "" {
		e.sequential = in.SigningOrder == "SEQUENTIAL"
	}
	if in.DistributionMethod != "" {
		e.silent = in.DistributionMethod == "NONE"
	}
}

func settingsForm(e *envelope) object {
	return object{
		"signingOrder": either(e.sequential, "SEQUENTIAL", "PARALLEL"), "distributionMethod": either(e.silent, "NONE", "EMAIL"),
		"subject": orNull(e.subject), "message": orNull(e.message), "redirectUrl": orNull(e.returnURL),
		"timezone": "Etc/UTC", "dateFormat": "yyyy-MM-dd hh:mm a",
	}
}

// update leaves the links' expiry as it is. A new period applies from the next redistribute.
func (d *documenso) update(r *request) *reply {
	var in struct {
		EnvelopeID string
		Data       struct{ Title, ExternalID string }
		Meta       settingsInput
	}
	if json.Unmarshal(r.body, &in) != nil || in.Meta.malformed() {
		return d.invalidInput(r)
	}
	e := d.byID[in.EnvelopeID]
	if e == nil {
		return d.failure(r, http.StatusNotFound, "", "Envelope not found")
	}
	in.Meta.apply(e)
	e.title, e.externalID = cmp.Or(in.Data.Title, e.title), cmp.Or(strings.TrimSpace(in.Data.ExternalID), e.externalID)
	d.search = searchIndex{}
	return ok(coreForm(e))
}
