// Package pdfpages reads the number and sizes of a PDF's pages, and nothing else of it.
//
// A program may send files that its own users uploaded, so every step here draws on a fixed
// budget. The small PDF readers for Go have none: a damaged file of a few hundred bytes can make
// them run out of memory or stack, and a program can't recover from either.
package pdfpages

import (
	"errors"
	"io"
	"math"
)

// Size is a page's size in points as it is shown, so after cropping, scaling and rotation.
// It is zero for a page that states none.
type Size struct{ Width, Height float64 }

// ErrPassword means that the PDF certainly can't be opened without a password.
var ErrPassword = errors.New("needs a password to open")

var (
	errDamaged  = errors.New("the PDF's structure is damaged or of an unknown kind")
	errTooLarge = errors.New("the PDF's structure is too large to read")
)

// The budget for one file. It is enough for tens of thousands of pages.
const (
	maxBytes  = 32 << 20 // parsed or decompressed; images and page contents are never read
	maxValues = 1 << 20  // parsed values and cross-references
	maxDepth  = 64       // of nested values, of references, and of the page tree
)

// Read returns each page's size. r must start at the "%PDF-" mark, from which a PDF counts its offsets.
func Read(r io.ReaderAt, size int64) ([]Size, error) {
	f := &file{r: r, size: size, places: map[int64]place{}, packs: map[int64]pack{}}
	trailer := f.readCrossReferences()
	if f.err == nil && trailer.dict["Encrypt"] != nil {
		f.unlock(trailer)
	}
	tree := pageTree{file: f, seen: map[int64]bool{}}
	tree.walk(f.get(trailer, "Root").dict["Pages"], layout{}, 0)
	if len(tree.pages) == 0 {
		f.fail(errDamaged)
	}
	if f.err != nil {
		return nil, f.err
	}
	return tree.pages, nil
}

type pageTree struct {
	*file
	seen  map[int64]bool
	pages []Size
}

// layout is what a page inherits from the nodes above it.
type layout struct {
	media, crop box
	rotate      int64
}

type box struct{ left, bottom, right, top float64 }

func (b box) empty() bool { return b.right <= b.left || b.top <= b.bottom }

func (t *pageTree) walk(ref *value, inherited layout, depth int) {
	if ref == nil || ref.kind != reference || t.seen[ref.whole()] || depth > maxDepth {
		t.fail(errDamaged)
		return
	}
	t.seen[ref.whole()] = true
	node := t.resolve(ref)
	if media := t.box(node, "MediaBox"); !media.empty() {
		inherited.media = media
	}
	if crop := t.box(node, "CropBox"); !crop.empty() {
		inherited.crop = crop
	}
	if rotate := t.get(node, "Rotate"); rotate.kind == number {
		inherited.rotate = rotate.whole()
	}
	kids := t.get(node, "Kids")
	switch {
	case t.get(node, "Type").text == "Page":
		t.pages = append(t.pages, inherited.shown(t.get(node, "UserUnit").number))
	case kids.kind == array:
		for _, kid := range kids.items {
			t.walk(kid, inherited, depth+1)
		}
	default:
		t.fail(errDamaged)
	}
}

// box reads a rectangle, which may be given by either pair of opposite corners.
func (t *pageTree) box(node *value, key string) box {
	items := t.get(node, key).items
	if len(items) != 4 {
		return box{}
	}
	var n [4]float64
	for i := range n {
		n[i] = t.resolve(items[i]).number
	}
	return box{min(n[0], n[2]), min(n[1], n[3]), max(n[0], n[2]), max(n[1], n[3])}
}

func (l layout) shown(unit float64) Size {
	visible := box{max(l.media.left, l.crop.left), max(l.media.bottom, l.crop.bottom), min(l.media.right, l.crop.right), min(l.media.top, l.crop.top)}
	if visible.empty() {
		visible = l.media
	}
	if unit <= 0 {
		unit = 1
	}
	size := Size{(visible.right - visible.left) * unit, (visible.top - visible.bottom) * unit}
	if math.Abs(float64(l.rotate%180)) == 90 {
		return Size{size.Height, size.Width}
	}
	return size
}
