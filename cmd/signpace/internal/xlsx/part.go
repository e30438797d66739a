package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// partReader reads one XML part. It takes in only so many bytes between calls of refill,
// which bounds the memory that one element can cost.
type partReader struct {
	*xml.Decoder
	file  io.ReadCloser
	input *io.LimitedReader
	limit int64
}

func (w *Workbook) open(part string, limit int64) (*partReader, error) {
	if w.parts[part] == nil {
		return nil, damaged(fmt.Errorf("the part %q is missing", part))
	}
	file, err := w.parts[part].Open()
	if err != nil {
		return nil, damaged(err)
	}
	input := &io.LimitedReader{R: file, N: limit}
	return &partReader{Decoder: xml.NewDecoder(input), file: file, input: input, limit: limit}, nil
}

func (r *partReader) close() { _ = r.file.Close() } // it was only read

func (r *partReader) refill() { r.input.N = r.limit }

// explain words an error of the decoder for the user.
func (r *partReader) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case r.input.N <= 0:
		return fmt.Errorf("a row, a text or a list in the workbook is over the limit of %d MiB", r.limit>>20)
	}
	return damaged(err)
}

// each calls visit for each element that an earlier call has not consumed. It reads
// to the end of the part, because only there does package zip verify the checksum.
func (r *partReader) each(visit func(xml.StartElement) error) error {
	for {
		token, err := r.Token()
		if errors.Is(err, io.EOF) && r.input.N > 0 {
			return nil
		} else if err != nil {
			return r.explain(err)
		}
		if start, ok := token.(xml.StartElement); ok {
			if err := visit(start); err != nil {
				return err
			}
		}
	}
}

// children calls visit for each child of the element that has just begun. visit must consume the child.
func (r *partReader) children(visit func(xml.StartElement) error) error {
	for {
		token, err := r.Token()
		if err != nil {
			return r.explain(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := visit(token); err != nil {
				return err
			}
		case xml.EndElement:
			return nil
		}
	}
}

func (r *partReader) skip() error { return r.explain(r.Skip()) }

// escaped matches how a workbook writes characters that XML can't hold. Each _xHHHH_ is a UTF-16 code
// unit, so one character can take two in a row.
var escaped = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

func unescape(escapes string) string {
	var units []uint16
	for ; escapes != ""; escapes = escapes[len("_xHHHH_"):] {
		unit, _ := strconv.ParseUint(escapes[2:6], 16, 16) // four hex digits always parse
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}

// text consumes the element that has just begun, and returns the text in it.
func (r *partReader) text() (string, error) {
	var text string
	if err := r.DecodeElement(&text, &xml.StartElement{}); err != nil {
		return "", r.explain(err)
	}
	if !strings.Contains(text, "_x") {
		return text, nil
	}
	return escaped.ReplaceAllStringFunc(text, unescape), nil
}

// richText joins the runs of a text, and leaves out its phonetic guides.
func (r *partReader) richText() (string, error) {
	var all strings.Builder
	var visit func(xml.StartElement) error
	visit = func(start xml.StartElement) error {
		switch start.Name.Local {
		case "t":
			text, err := r.text()
			all.WriteString(text)
			return err
		case "r":
			return r.children(visit)
		}
		return r.skip()
	}
	err := r.children(visit)
	return all.String(), err
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
