package wire

import (
	"fmt"
	"slices"

	"github.com/signpace/signpace"
)

// CheckSlots fails unless people fill all of a template's slots but the optional ones, and no others.
func CheckSlots(slots []string, people []signpace.TemplateRecipient, optional ...string) error {
	for i, r := range people {
		if !slices.Contains(slots, r.Slot) {
			return Invalid(fmt.Sprintf("Recipients[%d].Slot", i), "the template has no slot %q, only %q", r.Slot, slots)
		}
	}
	for i, slot := range slots {
		if slot == "" || slices.Index(slots, slot) != i {
			return Invalid("TemplateID", "the template's slots need names that are unique and not blank, and have %q", slots)
		}
		if !slices.Contains(optional, slot) && !slices.ContainsFunc(people, func(r signpace.TemplateRecipient) bool { return r.Slot == slot }) {
			return Invalid("Recipients", "slot %q is not filled, and the template names nobody for it", slot)
		}
	}
	return nil
}

// WrongRecipients reports a draft whose recipients are not those that the send has asked for.
func WrongRecipients(cause error) *signpace.Error {
	e := Invalid("TemplateID", "the draft that was made from the template has other recipients than were asked for; check the template's slots")
	e.Err = cause
	return e
}
