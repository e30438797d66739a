package dropboxsign

import (
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// sizePerPoint converts a width or a height. The vendor takes those in 1/80 inch, and x and y in points.
const sizePerPoint = 80.0 / 72

// textTag captures a tag's type and its signer's number.
var textTag = regexp.MustCompile(`^\[(\w+)\|\w+\|signer(\d+)(?:\|[^\]]*)?\s*\]$`)

// typeNames returns the vendor's words for a type, in a position and in a text tag.
func typeNames(t signpace.FieldType) (position, tag string) {
	switch t {
	case signpace.FieldSignature:
		return "signature", "sig"
	case signpace.FieldInitials:
		return "initials", "initial"
	case signpace.FieldDate:
		return "date_signed", "date"
	case signpace.FieldText:
		return "text", "text"
	}
	return "", ""
}

// addFields turns text tags on unless a field has a position. If the files have no tags either,
// the vendor appends a page to sign on.
func addFields(body wire.Object, signers []signpace.Signer) error {
	var positioned []wire.Object
	tagged := false
	for i, s := range signers {
		for j, f := range s.Fields {
			name := fmt.Sprintf("Signers[%d].Fields[%d]", i, j)
			kind, tag := typeNames(f.Type)
			switch {
			case kind == "":
				return wire.Unsupported(name, fmt.Sprintf("Dropbox Sign has no %s field; use a text field", f.Type))
			case f.Anchor != "":
				if err := checkTag(f, name, tag, i+1); err != nil {
					return err
				}
				tagged = true
			default:
				box, err := wire.InPoints(f, name)
				if err != nil {
					return err
				}
				positioned = append(positioned, wire.Object{
					"api_id": fmt.Sprintf("signer%d_field%d", i+1, j+1), "type": kind, "signer": strconv.Itoa(i), "required": true,
					"document_index": f.File, "page": f.Page, "x": round(box.X), "y": round(box.Y),
					"width": max(round(box.Width*sizePerPoint), 1), "height": max(round(box.Height*sizePerPoint), 1),
				})
			}
			if tagged && positioned != nil {
				return wire.Unsupported(name, "Dropbox Sign is not known to take anchors and positions in one envelope")
			}
		}
	}
	if positioned != nil {
		body["form_fields_per_document"] = positioned
		return nil
	}
	body["use_text_tags"] = true
	wire.Set(body, "hide_text_tags", tagged)
	return nil
}

// checkTag makes sure that the tag says what the field does, since the vendor reads only the tag.
func checkTag(f signpace.Field, name, kind string, signer int) error {
	match := textTag.FindStringSubmatch(f.Anchor)
	switch {
	case match == nil:
		return wire.Unsupported(name, fmt.Sprintf("Dropbox Sign finds only its text tags, such as [%s|req|signer%d]", kind, signer))
	case f.Width != 0 || f.Height != 0:
		return wire.Unsupported(name, "a text tag's field has the size of the tag, so leave out Width and Height")
	case match[1] != kind:
		return wire.Invalid(name, "the tag is for a %s field, and Type is %s", match[1], f.Type)
	case match[2] != strconv.Itoa(signer):
		return wire.Invalid(name, "the tag is for signer%s, and this is signer%d", match[2], signer)
	}
	return nil
}

func round(value float64) int { return int(math.Round(value)) }
