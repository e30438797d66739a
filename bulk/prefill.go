package bulk

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
	"github.com/signpace/signpace/internal/once/fingerprint"
)

// This file tells whether a signer has changed a prefilled value. It does not use FieldValue.Changed, because
// some vendors don't report the original, and others report a change when they only reformat a value.
// Journals store the digests, so plainForm and prefillDigest must give the same results in every release.

// prefills returns the row's values that a signer can change, as the journal stores them.
func (c *content) prefills(row Row, key string) []journal.Prefill {
	var prefills []journal.Prefill
	add := func(signer int, label string, kind signpace.FieldType, value string) {
		prefills = append(prefills, journal.Prefill{Signer: signer, Label: label, Type: string(kind), Digest: prefillDigest(key, plainForm(kind, value))})
	}
	if c.fromTemplate() {
		for _, label := range c.changeable(row) {
			at := slices.IndexFunc(c.stored.Fields, func(f signpace.TemplateField) bool { return f.Label == label })
			if at >= 0 {
				add(0, label, c.stored.Fields[at].Type, c.templateParams(row).Values[label])
			}
		}
		return prefills
	}
	for i, s := range c.sendParams(row).Signers {
		for _, f := range s.Fields {
			label := strings.TrimSpace(f.Label)
			if label != "" && f.Value != "" && !f.ReadOnly {
				add(i+1, label, f.Type, f.Value)
			}
		}
	}
	return prefills
}

func prefillDigest(key, plain string) string { return fingerprint.Digest(key, plain)[:12] }

// changedLabels returns the labels of the row's prefills that now have another value.
func (r *TrackedRow) changedLabels(values []fieldValue) []string {
	var labels []string
	for _, p := range r.record.Prefills {
		isOriginal := func(plain string) bool { return prefillDigest(r.key, plain) == p.Digest }
		differs := func(v fieldValue) bool {
			sameField := v.Label == p.Label && (p.Signer == 0 || p.Signer == v.Signer)
			return sameField && !slices.ContainsFunc(readings(signpace.FieldType(p.Type), v.Text), isOriginal)
		}
		if slices.ContainsFunc(values, differs) && !slices.Contains(labels, p.Label) {
			labels = append(labels, p.Label)
		}
	}
	return labels
}

// decimal matches a number with a decimal point and commas for thousands. It leaves out three decimals,
// since "5.000" means five thousand in much of the world.
var decimal = regexp.MustCompile(`^(-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+))(?:\.(\d{1,2}|\d{4,}))?$`)

// plainForm removes from a value what a vendor may change without changing its meaning.
func plainForm(kind signpace.FieldType, value string) string {
	value = norm.NFC.String(value)
	if kind == signpace.FieldCheckbox {
		value = strings.Join(slices.Sorted(strings.SplitSeq(value, "\n")), "\n")
	}
	value = strings.Join(strings.Fields(value), " ")
	if kind != signpace.FieldNumber {
		return value
	}
	parts := decimal.FindStringSubmatch(value)
	if parts == nil {
		return value
	}
	whole, fraction := strings.ReplaceAll(parts[1], ",", ""), strings.TrimRight(parts[2], "0")
	return strings.TrimSuffix(whole+"."+fraction, ".")
}

// readings returns the plain forms that a value from the vendor may stand for. A date is sent as
// YYYY-MM-DD and may come back in the account's format, which the vendor does not name.
func readings(kind signpace.FieldType, value string) []string {
	plain := plainForm(kind, value)
	forms := []string{plain}
	if kind != signpace.FieldDate {
		return forms
	}
	for _, layout := range []string{"1/2/2006", "2/1/2006", "2.1.2006", "2006/1/2", "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006", time.RFC3339} {
		if day, err := time.Parse(layout, plain); err == nil {
			forms = append(forms, day.Format(time.DateOnly))
		}
	}
	return forms
}
