// Package samplepdf writes small, valid PDFs for the demo, the mock and tests.
package samplepdf

import (
	"bytes"
	"fmt"
	"strings"
)

// New returns one page that shows the given lines of ASCII text, uncompressed.
func New(lines ...string) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `(`, `\(`, `)`, `\)`)
	var text strings.Builder
	text.WriteString("BT /F1 14 Tf 72 740 Td 20 TL")
	for _, line := range lines {
		fmt.Fprintf(&text, " (%s) '", escape.Replace(line))
	}
	text.WriteString(" ET")
	return FromObjects(
		"<< /Type /Catalog /Pages 2 0 R >>",
		"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
		fmt.Sprintf("<< /Length %d >>\nstream\n%s\nendstream", text.Len(), text.String()),
		"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
	)
}

// Page is a page's size in points before it is turned, and its clockwise rotation in degrees.
type Page struct {
	Width, Height float64
	Rotate        int
}

// WithPages returns a PDF with the given blank pages.
func WithPages(pages ...Page) []byte {
	objects := []string{"<< /Type /Catalog /Pages 2 0 R >>", ""}
	var kids []string
	for _, p := range pages {
		objects = append(objects, fmt.Sprintf("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 %g %g] /Rotate %d /Resources << >> >>", p.Width, p.Height, p.Rotate))
		kids = append(kids, fmt.Sprintf("%d 0 R", len(objects)))
	}
	objects[1] = fmt.Sprintf("<< /Type /Pages /Kids [%s] /Count %d >>", strings.Join(kids, " "), len(pages))
	return FromObjects(objects...)
}

// Damaged returns a page that signpace can't parse but a vendor repairs, so only the vendor can find
// that a field does not fit.
func Damaged() []byte {
	whole, _, _ := bytes.Cut(New("Offer"), []byte("startxref"))
	return whole
}

// FromObjects returns a PDF with the given objects, numbered from 1. The first is the catalog.
func FromObjects(objects ...string) []byte {
	var pdf, xref bytes.Buffer
	pdf.WriteString("%PDF-1.4\n")
	fmt.Fprintf(&xref, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		fmt.Fprintf(&xref, "%010d 00000 n \n", pdf.Len())
		fmt.Fprintf(&pdf, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(pdf.Bytes(), "%strailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", xref.String(), len(objects)+1, pdf.Len())
}
