package preview_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu"
	"github.com/pdfcpu/pdfcpu/pkg/pdfcpu/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/preview"
)

// croppedPDF has one page, of which 400 by 500 points are shown.
func croppedPDF(rotate int) []byte {
	file, table := "%PDF-1.4\n", ""
	for i, object := range []string{
		"/Type /Catalog /Pages 2 0 R",
		fmt.Sprintf("/Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 612 792] /Rotate %d", rotate),
		"/Type /Page /Parent 2 0 R /CropBox [100 200 500 700]",
	} {
		table += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n<< %s >>\nendobj\n", i+1, object)
	}
	return fmt.Appendf(nil, "%sxref\n0 4\n0000000000 65535 f \n%strailer\n<< /Size 4 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", file, table, len(file))
}

func TestAFieldIsDrawnWhereThePageIsShown(t *testing.T) {
	fields := []bulk.Field{
		{Signer: 2, Field: signpace.Field{Type: signpace.FieldText, Label: "Salary", Value: "€85 (net)", Page: 1, X: 10, Y: 20, Width: 30, Height: 10}},
		{Signer: 1, Field: signpace.Field{Type: signpace.FieldSignature, Anchor: "Sign here"}},
	}
	// The field's bottom left corner as it is shown, and then the opposite one, in the page's own coordinates.
	for rotate, want := range map[int][4]float64{0: {140, 550, 260, 600}, 90: {220, 250, 180, 400}, 180: {460, 350, 340, 300}, -90: {380, 650, 420, 500}} {
		drawn, err := preview.Draw(t.Context(), croppedPDF(rotate), fields)
		require.NoError(t, err)
		assert.True(t, preview.Is(drawn))

		doc, err := pdfcpu.Read(t.Context(), bytes.NewReader(drawn), model.NewStatelessConfiguration())
		require.NoError(t, err)
		require.NoError(t, doc.EnsurePageCount())
		page, err := pdfcpu.ExtractPageContent(t.Context(), doc, 1)
		require.NoError(t, err)
		content, err := io.ReadAll(page)
		require.NoError(t, err)

		var a, b, c, d, e, f, x, y, width, height float64
		for line := range bytes.Lines(content) {
			if bytes.HasSuffix(line, []byte(" cm\n")) {
				_, err = fmt.Sscan(string(line), &a, &b, &c, &d, &e, &f)
			} else if bytes.HasSuffix(line, []byte(" re S\n")) {
				_, err = fmt.Sscan(string(line), &x, &y, &width, &height)
			}
			require.NoError(t, err)
		}
		right, top := x+width, y+height
		assert.Equal(t, want, [4]float64{a*x + c*y + e, b*x + d*y + f, a*right + c*top + e, b*right + d*top + f}, rotate)
		assert.Contains(t, string(content), fmt.Sprintf("<%x>", "Signer 2: Salary"))
		assert.Contains(t, string(content), fmt.Sprintf("<%x>", "\x8085 (net)"))
	}
}

func TestADamagedPDFIsAnError(t *testing.T) {
	_, err := preview.Draw(t.Context(), []byte("%PDF-1.4\nnothing"), nil)
	require.Error(t, err)
}
