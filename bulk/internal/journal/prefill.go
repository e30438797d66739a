package journal

// Prefill is a value that a row was sent with and that a signer can change. It is part of the stored format.
type Prefill struct {
	// Signer is the place of the field's owner on the row, from 1. It is zero for a template's value,
	// which fills every field with the label.
	Signer int    `json:"signer,omitempty"`
	Label  string `json:"label"`
	Type   string `json:"type,omitempty"`
	// Digest stands for the value, and is salted with the row's key.
	Digest string `json:"digest"`
}

// PrefillCheck is the result of comparing an envelope's values with its row's prefills.
type PrefillCheck struct {
	// Stage tells how far the envelope had come, so that it is compared again only after another signature.
	Stage   string   `json:"stage"`
	At      int64    `json:"at,omitempty"`      // in Unix seconds, for a vendor's polling rule
	Changed []string `json:"changed,omitempty"` // labels
}
