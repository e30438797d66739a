package documenso

import (
	"context"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

const signatureType = "SIGNATURE"

func fieldType(f signpace.Field) string { return strings.ToUpper(string(f.Type)) }

func position(f signpace.Field) wire.Object {
	return wire.Object{"type": fieldType(f), "page": f.Page, "positionX": f.X, "positionY": f.Y, "width": f.Width, "height": f.Height}
}

// positionedFields returns the fields that create takes. It takes no anchors.
func positionedFields(s signpace.Signer) []wire.Object {
	var fields []wire.Object
	for _, f := range s.Fields {
		if f.Anchor == "" {
			o := position(f)
			wire.Set(o, "identifier", f.File)
			fields = append(fields, o)
		}
	}
	return fields
}

// needsSecondStep reports whether the signer has anchors, or may lack a signature
// field. Only the server can tell whether tags in the PDF gave them one.
func needsSecondStep(s signpace.Signer) bool {
	return slices.ContainsFunc(s.Fields, func(f signpace.Field) bool { return f.Anchor != "" }) || !hasSignature(s)
}

func hasSignature(s signpace.Signer) bool {
	return slices.ContainsFunc(s.Fields, func(f signpace.Field) bool { return f.Type == signpace.FieldSignature })
}

// defaultSignature lays signatures out on the first page, three abreast from its foot upwards.
func defaultSignature(index int) signpace.Field {
	const columns, rows = 3, 12
	column, row := index%columns, index/columns%rows
	return signpace.Field{Type: signpace.FieldSignature, Page: 1, X: 5 + 31*float64(column), Y: 88 - 7*float64(row), Width: 28, Height: 6}
}

// addFields gives the draft the anchored and default fields that it lacks. The
// server adds them all or none, so it is safe to call again.
func addFields(ctx context.Context, call *signpace.Call, draft *envelope, signers []signpace.Signer) error {
	draft.sort()
	unmatched := slices.Clone(draft.Recipients)
	var missing []wire.Object
	for i, s := range signers {
		at := slices.IndexFunc(unmatched, func(r recipient) bool { return r.Role != "CC" && address.Fold(r.Email) == address.Fold(s.Email) })
		if at < 0 {
			return wire.Invalid("Signers", "the draft has no recipient for signer %d; it was edited at the vendor", i)
		}
		fields, err := missingFields(draft, unmatched[at], s, i)
		if err != nil {
			return err
		}
		missing = append(missing, fields...)
		unmatched = slices.Delete(unmatched, at, at+1)
	}
	if len(missing) == 0 {
		return nil
	}
	return post(ctx, call, "field/create-many", wire.Object{"envelopeId": draft.ID, "data": missing}, nil)
}

// anchorLabel marks an anchored field, to tell it from one that a tag in the PDF made.
func anchorLabel(f signpace.Field) string {
	return strings.ToUpper(string(f.Type[:1])) + string(f.Type[1:])
}

func missingFields(draft *envelope, r recipient, s signpace.Signer, index int) ([]wire.Object, error) {
	has := func(match func(field) bool) bool {
		return slices.ContainsFunc(draft.Fields, func(f field) bool { return f.RecipientID == r.ID && match(f) })
	}
	var missing []wire.Object
	for _, f := range s.Fields {
		if f.Anchor == "" || has(func(had field) bool { return had.Meta.Label == anchorLabel(f) }) {
			continue
		}
		if f.File >= len(draft.Items) {
			return nil, wire.Invalid("Files", "the draft has no file %d; it was edited at the vendor", f.File)
		}
		o := wire.Object{
			"type": fieldType(f), "recipientId": r.ID, "envelopeItemId": draft.Items[f.File].ID, "placeholder": f.Anchor, "matchAll": true,
			"fieldMeta": wire.Object{"type": string(f.Type), "label": anchorLabel(f)},
		}
		wire.Set(o, "width", f.Width)
		wire.Set(o, "height", f.Height)
		missing = append(missing, o)
	}
	if r.Role == "SIGNER" && !hasSignature(s) && !has(func(had field) bool { return had.Type == signatureType }) {
		o := position(defaultSignature(index))
		o["recipientId"] = r.ID
		missing = append(missing, o)
	}
	return missing, nil
}
