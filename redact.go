package signpace

import (
	"fmt"
	"log/slog"
)

// hidden stands for a secret in formatted output.
const hidden = "[hidden]"

func hide(secret string) string {
	if secret == "" {
		return ""
	}
	return hidden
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

// Format prints the protection as fmt would, but hides the access code.
func (p Protection) Format(s fmt.State, verb rune) {
	type protection Protection
	p.AccessCode = hide(p.AccessCode)
	_, _ = fmt.Fprintf(s, fmt.FormatString(s, verb), protection(p))
}

// LogValue keeps the access code out of logs.
func (p Protection) LogValue() slog.Value {
	return slog.GroupValue(slog.Bool("access_code", p.AccessCode != ""), slog.Bool("second_factor", p.SecondFactor))
}

// slog's JSON handler asks only the outermost value for its LogValue, so each type that holds a
// Protection needs one too.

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
