package wire

import "unicode/utf16"

// Length counts UTF-16 units, as JavaScript and .NET do. That is the strictest reading of a limit
// on characters.
func Length(text string) int { return len(utf16.Encode([]rune(text))) }

// CheckLength refuses a text that is longer than the vendor takes.
func CheckLength(field, text string, most int) error {
	if n := Length(text); n > most {
		return Invalid(field, "the vendor takes %d characters at most, not %d", most, n)
	}
	return nil
}

// Clip returns the start of text, up to the given length.
func Clip(text string, most int) string {
	for i, r := range text {
		most -= utf16.RuneLen(r)
		if most < 0 {
			return text[:i]
		}
	}
	return text
}
