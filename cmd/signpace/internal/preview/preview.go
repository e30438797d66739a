// Package preview draws a job's fields on its PDF, so that a person can look before it goes out.
// It is the only package that uses pdfcpu.
package preview

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/fault"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/model"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/types"

	"github.com/signpace/signpace/bulk"
)

// mark is the entry in a PDF's catalog by which [Is] knows a preview.
const mark = "SignpacePreview"

// Is reports whether [Draw] made the PDF.
func Is(pdf []byte) bool { return bytes.Contains(pdf, []byte("/"+mark+" true")) }

// Draw returns a copy of pdf with a box for each field that has a position. The box shows the field's
// signer, label and Value. A field with an anchor is left out, since only the vendor knows where it goes.
func Draw(ctx context.Context, pdf []byte, fields []bulk.Field) (_ []byte, err error) {
	defer fault.Catch(&err) // pdfcpu reports some errors by a panic

	// The default configuration would make a folder in the user's home.
	conf := model.NewStatelessConfiguration()
	conf.Offline = true
	conf.WriteObjectStream = false // which would compress the mark
	doc, err := pdfcpu.Read(ctx, bytes.NewReader(pdf), conf)
	if err != nil {
		return nil, err
	}
	if err := doc.EnsurePageCount(); err != nil {
		return nil, err
	}
	byPage := map[int][]bulk.Field{}
	for _, f := range fields {
		if f.Anchor == "" {
			byPage[f.Page] = append(byPage[f.Page], f)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byPage)) {
		if err := drawPage(ctx, doc, number, byPage[number]); err != nil {
			return nil, fmt.Errorf("page %d: %w", number, err)
		}
	}
	catalog, err := doc.Catalog()
	if err != nil {
		return nil, err
	}
	catalog[mark] = types.Boolean(true)

	var out bytes.Buffer
	doc.Write.Writer = bufio.NewWriter(&out)
	if err := pdfcpu.WriteContext(ctx, doc); err != nil {
		return nil, err
	}
	err = doc.Write.Flush()
	return out.Bytes(), err
}

func drawPage(ctx context.Context, doc *model.Context, number int, fields []bulk.Field) error {
	page, _, inherited, err := doc.PageDict(ctx, number, false)
	if err != nil {
		return err
	}
	if page == nil || inherited.MediaBox == nil {
		return errors.New("the PDF has no such page, or gives no size for it")
	}
	c := newCanvas(shownArea(inherited), inherited.Rotate)
	for _, f := range fields {
		c.field(f)
	}
	if err := addFont(doc, page, inherited.Resources); err != nil {
		return err
	}
	return addContent(doc, page, c.String())
}

// shownArea is the part of a page that a viewer shows: what its media box and its crop box share.
func shownArea(page *model.InheritedPageAttrs) area {
	shown := areaOf(page.MediaBox)
	if page.CropBox == nil {
		return shown
	}
	crop := areaOf(page.CropBox)
	both := area{max(shown.left, crop.left), max(shown.bottom, crop.bottom), min(shown.right, crop.right), min(shown.top, crop.top)}
	if both.right <= both.left || both.top <= both.bottom {
		return shown
	}
	return both
}

// areaOf reads a rectangle, which a PDF may give by either pair of opposite corners.
func areaOf(r *types.Rectangle) area {
	return area{min(r.LL.X, r.UR.X), min(r.LL.Y, r.UR.Y), max(r.LL.X, r.UR.X), max(r.LL.Y, r.UR.Y)}
}

// addFont gives the page its own copy of its resources, which other pages may share, with our font added.
func addFont(doc *model.Context, page, resources types.Dict) error {
	earlier, err := doc.DereferenceDict(resources["Font"])
	if err != nil {
		return err
	}
	own, fonts := types.Dict{}, types.Dict{}
	maps.Copy(own, resources)
	maps.Copy(fonts, earlier)
	fonts[fontName] = types.Dict{
		"Type": types.Name("Font"), "Subtype": types.Name("Type1"), "BaseFont": types.Name("Helvetica"), "Encoding": types.Name("WinAnsiEncoding"),
	}
	own["Font"], page["Resources"] = fonts, own
	return nil
}

// addContent draws over the page. It puts the page's own content between q and Q, so that a scale or a
// clip which that content leaves in force does not move the drawing.
func addContent(doc *model.Context, page types.Dict, drawing string) error {
	contents, err := doc.Dereference(page["Contents"])
	if err != nil {
		return err
	}
	streams, isList := contents.(types.Array)
	if !isList && contents != nil {
		streams = types.Array{page["Contents"]}
	}
	before, err := addStream(doc, "q\n")
	if err != nil {
		return err
	}
	after, err := addStream(doc, "\nQ\n"+drawing)
	if err != nil {
		return err
	}
	page["Contents"] = slices.Concat(types.Array{*before}, streams, types.Array{*after})
	return nil
}

func addStream(doc *model.Context, content string) (*types.IndirectRef, error) {
	stream, err := doc.NewStreamDictForBuf([]byte(content))
	if err != nil {
		return nil, err
	}
	if err := stream.Encode(); err != nil {
		return nil, err
	}
	return doc.IndRefForNewObject(*stream)
}
