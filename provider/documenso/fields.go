package documenso

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

// The server needs a signature field for each signer, and only it can tell whether
// tags in the PDF supply one. So a signer without one gets a default field in the
// draft, which is taken out again if they do. Labels tell our fields from the tags'.
const defaultLabel = "Sign here"

// anchorMeta returns the fieldMeta of an anchored field. It always has a text by which a second
// attempt finds the field. For a field that takes a value, that text is not a made-up label, which
// Values would report.
func anchorMeta(f signpace.Field) wire.Object {
	typeName := strings.ToUpper(string(f.Type[:1])) + string(f.Type[1:])
	if !f.Type.TakesValue() {
		return label(f, typeName)
	}
	meta := formMeta(f)
	if f.Label == "" {
		meta["placeholder"] = typeName
	}
	return meta
}

// madeFrom reports whether f was made from the anchored field.
func (f field) madeFrom(anchored signpace.Field) bool {
	meta := anchorMeta(anchored)
	return f.kind() == anchored.Type && (meta["label"] == f.label() || meta["placeholder"] == f.Meta.Value.Placeholder)
}

func fieldType(f signpace.Field) string { return strings.ToUpper(string(f.Type)) }

func position(f signpace.Field) wire.Object {
	o := wire.Object{"type": fieldType(f), "page": f.Page, "positionX": f.X, "positionY": f.Y, "width": f.Width, "height": f.Height}
	wire.Set(o, "identifier", f.File)
	if f.Type.TakesValue() {
		o["fieldMeta"] = formMeta(f)
	}
	return o
}

func label(f signpace.Field, text string) wire.Object {
	return wire.Object{"type": string(f.Type), "label": text}
}

// positionedFields returns the fields that create takes. It takes no anchors.
func positionedFields(s signpace.Signer, index int) []wire.Object {
	var fields []wire.Object
	for _, f := range s.Fields {
		if f.Anchor == "" {
			fields = append(fields, position(f))
		}
	}
	if needsDefault(s) {
		f := defaultSignature(index)
		placed := position(f)
		placed["fieldMeta"] = label(f, defaultLabel)
		fields = append(fields, placed)
	}
	return fields
}

// roleOf returns the server's name for the role, which Extra may give if Role does not.
func roleOf(s signpace.Signer) string {
	if role, given := s.Extra["role"]; given {
		return fmt.Sprint(role)
	}
	return cmp.Or(strings.ToUpper(string(s.Role)), "SIGNER")
}

// fillsNothing reports whether the server's signing page lets the role fill no field.
func fillsNothing(role string) bool { return role == "CC" || role == "VIEWER" }

func needsDefault(s signpace.Signer) bool {
	return roleOf(s) == "SIGNER" && !slices.ContainsFunc(s.Fields, func(f signpace.Field) bool { return f.Type == signpace.FieldSignature })
}

// defaultSignature lays signatures out on the first page, three abreast from its foot upwards.
func defaultSignature(index int) signpace.Field {
	const columns, rows = 3, 12
	column, row := index%columns, index/columns%rows
	return signpace.Field{Type: signpace.FieldSignature, Page: 1, X: 5 + 31*float64(column), Y: 88 - 7*float64(row), Width: 28, Height: 6}
}

// mustReadDraft reports whether the send has anchors to place, or depends on tags that its files may have.
func (p *provider) mustReadDraft(call *signpace.Call, params signpace.SendParams) bool {
	anchored := slices.ContainsFunc(params.Signers, func(s signpace.Signer) bool {
		return slices.ContainsFunc(s.Fields, func(f signpace.Field) bool { return f.Anchor != "" })
	})
	mayHaveTags := slices.ContainsFunc(params.Files, func(f signpace.File) bool {
		untagged, _ := p.untagged.Get(call, f.Digest())
		return !untagged
	})
	tagsMatter := func(s signpace.Signer) bool { return needsDefault(s) || fillsNothing(roleOf(s)) }
	return anchored || mayHaveTags && (len(params.CC) > 0 || slices.ContainsFunc(params.Signers, tagsMatter))
}

// completer returns the step that reads a draft, to see what the server has made of the files' tags,
// and settles its fields.
func (p *provider) completer(call *signpace.Call, params signpace.SendParams) func(context.Context, string) error {
	ours := 0
	for i, s := range params.Signers {
		ours += len(positionedFields(s, i))
	}
	changed := false // a draft that this call has changed no longer shows what the tags added
	return func(ctx context.Context, id string) error {
		draft, err := get(ctx, call, id)
		if err != nil {
			return err
		}
		if err := checkOwners(&draft.Value, len(params.Signers)+len(params.CC)); err != nil {
			return err
		}
		if !changed && len(draft.Value.Fields) == ours {
			for _, f := range params.Files {
				p.untagged.Put(call, f.Digest(), true)
			}
		}
		changed = true
		return settleFields(ctx, call, &draft.Value, params.Signers)
	}
}

// checkOwners refuses a draft in which the PDF's tags have given a field to someone who won't
// sign. The server would mail it, and never complete it.
func checkOwners(draft *envelope, invited int) error {
	owners := map[int]bool{}
	for _, f := range draft.Fields {
		owners[f.RecipientID] = true
	}
	if len(draft.Recipients) > invited || slices.ContainsFunc(draft.Recipients, func(r recipient) bool { return fillsNothing(r.Role) && owners[r.ID] }) {
		return wire.Invalid("Signers", "the PDF has tags for more signers than were given, so the envelope could never be completed; add the signers or remove the tags")
	}
	return nil
}

// settleFields does only what the draft shows to be undone, so it is safe to call again.
func settleFields(ctx context.Context, call *signpace.Call, draft *envelope, signers []signpace.Signer) error {
	tagged := map[int]bool{}
	for _, f := range draft.Fields {
		if f.Type == "SIGNATURE" && f.label() != defaultLabel {
			tagged[f.RecipientID] = true
		}
	}
	for _, f := range draft.Fields {
		if f.Type == "SIGNATURE" && f.label() == defaultLabel && tagged[f.RecipientID] {
			if err := post(ctx, call, "field/delete", wire.Object{"fieldId": f.ID}, nil); err != nil {
				return err
			}
		}
	}
	missing, err := missingAnchors(draft, signers)
	if err != nil || len(missing) == 0 {
		return err
	}
	// The server adds them all or none.
	return post(ctx, call, "field/create-many", wire.Object{"envelopeId": draft.ID, "data": missing}, nil)
}

func missingAnchors(draft *envelope, signers []signpace.Signer) ([]wire.Object, error) {
	draft.sort()
	unmatched := slices.Clone(draft.Recipients)
	var missing []wire.Object
	for _, s := range signers {
		at := slices.IndexFunc(unmatched, func(r recipient) bool {
			// A template's slots have no addresses, and differ by name.
			return r.Role == roleOf(s) && address.Fold(r.Email) == address.Fold(s.Email) && (s.Email != "" || r.Name == s.Name)
		})
		for _, f := range s.Fields {
			if f.Anchor == "" {
				continue
			}
			if at < 0 || f.File >= len(draft.Items) {
				return nil, wire.Invalid("Signers", "the draft lacks a signer or a file that an anchor needs; it was edited at the vendor")
			}
			owner := unmatched[at].ID
			if slices.ContainsFunc(draft.Fields, func(had field) bool { return had.RecipientID == owner && had.madeFrom(f) }) {
				continue
			}
			o := wire.Object{
				"type": fieldType(f), "fieldMeta": anchorMeta(f), "recipientId": owner,
				"envelopeItemId": draft.Items[f.File].ID, "placeholder": f.Anchor, "matchAll": true,
			}
			wire.Set(o, "width", f.Width)
			wire.Set(o, "height", f.Height)
			missing = append(missing, o)
		}
		if at >= 0 {
			unmatched = slices.Delete(unmatched, at, at+1)
		}
	}
	return missing, nil
}
