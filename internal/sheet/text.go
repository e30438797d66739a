package sheet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns the file as UTF-8. A byte order mark overrides the named encoding.
func decode(r io.Reader, encoding string) ([]byte, error) {
	encoding = cmp.Or(encoding, "utf-8")
	known, err := htmlindex.Get(encoding)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is not known; try windows-1252, iso-8859-2, shift_jis or utf-16le", encoding)
	}
	raw, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(raw, []byte("PK\x03\x04")), bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")):
		return nil, errors.New(`this is a workbook (.xlsx, .xls or .ods), not CSV; save it as "CSV UTF-8"`)
	case len(raw) > MaxBytes:
		return nil, fmt.Errorf("the file is over the limit of %d MiB; split it", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(known.NewDecoder()), raw)
	if err != nil {
		return nil, err
	}
	// Decoders put U+FFFD for what they can't read, and a search for it finds invalid UTF-8 too.
	if at := bytes.IndexAny(text, "\x00\uFFFD"); at >= 0 {
		return nil, fmt.Errorf(`line %d is not valid %s text; save the file as "CSV UTF-8", or name its encoding, as in --encoding windows-1252`,
			1+bytes.Count(text[:at], []byte("\n")), encoding)
	}
	return text, nil
}
