package signpace

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
)

// hidden stands for a secret in formatted output.
const hidden = "[hidden]"

func hide(secret string) string {
	if secret == "" {
		return ""
	}
	return hidden
}

// logEach logs the items under their indexes. Given a plain slice, slog's JSON handler would pass it to
// json.Marshal, and not ask the items for their LogValue.
func logEach[T slog.LogValuer](items []T) slog.Value {
	attrs := make([]slog.Attr, len(items))
	for i, item := range items {
		attrs[i] = slog.Any(strconv.Itoa(i), item)
	}
	return slog.GroupValue(attrs...)
}

// Format prints the envelope as fmt would, but without Raw and the signing links.
func (e Envelope) Format(s fmt.State, verb rune) {
	type envelope Envelope // has no Format method
	e.Raw = nil
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), envelope(e))
}

// Format prints the recipient as fmt would, but hides the signing link.
func (r Recipient) Format(s fmt.State, verb rune) {
	type recipient Recipient
	r.SigningURL = hide(r.SigningURL)
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), recipient(r))
}

// Format prints the correction as fmt would, but hides the signing link.
func (c Correction) Format(s fmt.State, verb rune) {
	type correction Correction
	c.Recipient.SigningURL = hide(c.Recipient.SigningURL)
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), correction(c))
}

// Format prints the link as fmt would, but hides its URL.
func (l SigningLink) Format(s fmt.State, verb rune) {
	type signingLink SigningLink
	l.URL = hide(l.URL)
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), signingLink(l))
}

// Format prints the event as fmt would, but without Raw, which may hold signing links.
func (e WebhookEvent) Format(s fmt.State, verb rune) {
	type webhookEvent WebhookEvent
	e.Raw = nil
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), webhookEvent(e))
}

// Format prints the template as fmt would, but without Raw, which may hold access codes.
func (t Template) Format(s fmt.State, verb rune) {
	type template Template
	t.Raw = nil
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), template(t))
}

// LogValue keeps Raw, which may hold access codes, out of logs.
func (t Template) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", t.ID), slog.String("title", t.Title))
}

// Format prints the protection as fmt would, but hides the access code. AccessCode's own Format is
// not enough, because fmt skips it when it reports a wrong verb, such as %s for a nested pointer.
func (p Protection) Format(s fmt.State, verb rune) {
	type protection Protection
	p.AccessCode = AccessCode(hide(string(p.AccessCode)))
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), protection(p))
}

// Format hides the code.
func (c AccessCode) Format(s fmt.State, verb rune) {
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), hide(string(c)))
}

// LogValue hides the code.
func (c AccessCode) LogValue() slog.Value { return slog.StringValue(hide(string(c))) }

// MarshalJSON fails unless the code is empty. Writing the code would put it in logs, and leaving it
// out would let a stored job send its envelope unprotected.
func (c AccessCode) MarshalJSON() ([]byte, error) {
	if c != "" {
		return nil, errors.New("signpace: an access code is kept out of JSON, which may be a log's; to store one, copy it to a string field of your own")
	}
	return []byte(`""`), nil
}

// slog's JSON handler asks only the outermost value for its LogValue. Without one, a type that holds
// an access code would be logged as the error above.

// LogValue keeps the access code out of logs.
func (p Protection) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("access_code", p.AccessCode), slog.Bool("second_factor", p.SecondFactor))
}

// LogValue keeps the access code out of logs.
func (s Signer) LogValue() slog.Value {
	return slog.GroupValue(slog.String("email", s.Email), slog.String("role", string(s.Role)), slog.Any("protection", s.Protection))
}

// LogValue keeps the access code out of logs.
func (r TemplateRecipient) LogValue() slog.Value {
	return slog.GroupValue(slog.String("email", r.Email), slog.String("slot", r.Slot), slog.Any("protection", r.Protection))
}

// LogValue keeps access codes out of logs.
func (p SendParams) LogValue() slog.Value {
	return slog.GroupValue(slog.String("title", p.Title), slog.Int("files", len(p.Files)), slog.Int("signers", len(p.Signers)))
}

// LogValue keeps access codes out of logs.
func (p TemplateSendParams) LogValue() slog.Value {
	return slog.GroupValue(slog.String("template_id", p.TemplateID), slog.Int("recipients", len(p.Recipients)))
}
