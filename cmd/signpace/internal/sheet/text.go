package sheet

import (
	"bytes"
	"cmp"
	"fmt"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns the file as UTF-8. A byte order mark overrides the named encoding.
func decode(raw []byte, encoding string) ([]byte, error) {
	encoding = cmp.Or(encoding, "utf-8")
	known, err := htmlindex.Get(encoding)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is not known; try windows-1252, iso-8859-2, shift_jis or utf-16le", encoding)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(known.NewDecoder()), raw)
	if err != nil {
		return nil, err
	}
	text = replaceCarriageReturns(text)
	// Decoders put U+FFFD for what they can't read, and a search for it finds invalid UTF-8 too.
	if at := bytes.IndexAny(text, "\x00\uFFFD"); at >= 0 {
		return nil, fmt.Errorf(`line %d is not valid %s text; save the file as "CSV UTF-8", or name its encoding, as in --encoding windows-1252`,
			1+bytes.Count(text[:at], []byte("\n")), encoding)
	}
	return text, nil
}

// replaceCarriageReturns gives line feeds to a file whose first line ends in a bare carriage return,
// as in "CSV (Macintosh)". In other files a bare carriage return is part of a cell.
func replaceCarriageReturns(text []byte) []byte {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 || bytes.HasPrefix(bytes.TrimLeft(text[end:], "\r"), []byte("\n")) {
		// A program on Windows may double the carriage return, which package csv refuses after a quote.
		doubled := []byte("\"\r\r\n")
		if !bytes.Contains(text, doubled) {
			return text // ReplaceAll would copy the file all the same
		}
		return bytes.ReplaceAll(text, doubled, []byte("\"\r\n"))
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
