package pdfpages

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/mockserver/samplepdf"
)

const catalog = "<< /Type /Catalog /Pages 2 0 R >>"

func read(pdf []byte) ([]Size, error) { return Read(bytes.NewReader(pdf), int64(len(pdf))) }

func onePage(inTree, inPage string) []byte {
	return samplepdf.FromObjects(catalog, "<</Type/Pages/Kids[3 0 R]"+inTree+">>", "<</Type/Page"+inPage+">>", "[0 0 5 0 R 400]", "300")
}

func TestAPageHasTheSizeThatIsShown(t *testing.T) {
	const letter = "/MediaBox[0 0 612 792]"
	for name, c := range map[string]struct {
		inTree, inPage string
		want           Size
	}{
		"inherited":          {letter + "/Rotate 90", "", Size{792, 612}},
		"overridden":         {letter + "/Rotate 90", "/Rotate 0/MediaBox[0 0 595.5 842]", Size{595.5, 842}},
		"turned back":        {letter, "/Rotate -90", Size{792, 612}},
		"upside down":        {letter, "/Rotate 180", Size{612, 792}},
		"cropped":            {letter + "/CropBox[10 20 110 220]", "", Size{100, 200}},
		"cropped too widely": {letter, "/CropBox[-50 -50 900 900]", Size{612, 792}},
		"other corners":      {"", "/MediaBox[612 792 0 0]", Size{612, 792}},
		"scaled":             {letter, "/UserUnit 2", Size{1224, 1584}},
		"by reference":       {"", "/MediaBox 4 0 R", Size{300, 400}},
		"among other syntax": {letter, "/A(a(b)\\)\\051>>)/B<4 1f>%>>\n/C[null true]", Size{612, 792}},
		"not stated":         {"", "", Size{}},
	} {
		pages, err := read(onePage(c.inTree, c.inPage))
		require.NoError(t, err, name)
		assert.Equal(t, []Size{c.want}, pages, name)
	}
}

func TestTheNewestRevisionCounts(t *testing.T) {
	pdf := onePage("", "/MediaBox[0 0 612 792]")
	previous, page := bytes.Index(pdf, []byte("xref")), len(pdf)
	pdf = append(pdf, "3 0 obj <</Type/Page/MediaBox[0 0 100 200]>> endobj\n"...)
	pdf = fmt.Appendf(pdf, "xref\n3 1\n%010d 00000 n \ntrailer <</Root 1 0 R/Prev %d>>\nstartxref\n%d\n%%%%EOF", page, previous, len(pdf))
	pages, err := read(pdf)
	require.NoError(t, err)
	assert.Equal(t, []Size{{100, 200}}, pages)
}

// qpdf 11.3 wrote the files in testdata from one of two pages, with --object-streams=generate, and
// with --linearize or --encrypt as each name says. "locked" has a user password, and "owner" has none.
func TestCompressedAndEncryptedFiles(t *testing.T) {
	for name, pdf := range fixtures(t) {
		pages, err := read(pdf)
		if strings.HasPrefix(name, "locked") {
			require.ErrorIs(t, err, ErrPassword, name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, []Size{{612, 792}, {842, 595}}, pages, name)
	}
}

func fixtures(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob("testdata/*.pdf")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	return files
}

func withCrossReferences(entries, data string) []byte {
	return fmt.Appendf(nil, "%%PDF-1.5\n9 0 obj <</Type/XRef/Root 1 0 R/Length %d%s>>\nstream\n%s\nendstream endobj\nstartxref\n9\n%%%%EOF", len(data), entries, data)
}

func damaged() map[string][]byte {
	return map[string][]byte{
		"cut off":                    samplepdf.Damaged(),
		"a loop in the tree":         samplepdf.FromObjects(catalog, "<</Type/Pages/Kids[2 0 R]>>"),
		"a lost page":                samplepdf.FromObjects(catalog, "<</Type/Pages/Kids[3 0 R 4 0 R]>>", "<</Type/Page>>"),
		"deep nesting":               onePage("", "/A"+strings.Repeat("[", 1000)),
		"an unending string":         onePage("", "/A("),
		"endless references":         withCrossReferences("/W[0 0 0]/Size 99999999999", ""),
		"a stream that holds itself": withCrossReferences("/W[1 1 1]/Size 2", "\x00\x00\x00\x02\x01\x00"),
	}
}

func TestADamagedFileIsGivenUpWithinTheBudget(t *testing.T) {
	var bomb bytes.Buffer
	w := zlib.NewWriter(&bomb)
	_, _ = w.Write(make([]byte, 2*maxBytes))
	require.NoError(t, w.Close())
	files := damaged()
	files["a stream that inflates"] = withCrossReferences("/W[1 1 1]/Size 2/Filter/FlateDecode", bomb.String())
	for name, pdf := range files {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		pages, err := read(pdf)
		runtime.ReadMemStats(&after)
		require.Error(t, err, name)
		require.NotErrorIs(t, err, ErrPassword, name)
		assert.Empty(t, pages, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*maxBytes), name)
	}
}

func FuzzRead(f *testing.F) {
	for _, pdf := range fixtures(f) {
		f.Add(pdf)
	}
	for _, pdf := range damaged() {
		f.Add(pdf)
	}
	f.Add(onePage("/CropBox[1 2 300 400]/Rotate 90", "/MediaBox 4 0 R/UserUnit 2"))
	f.Fuzz(func(t *testing.T, pdf []byte) {
		pages, err := read(pdf)
		require.Equal(t, err == nil, len(pages) > 0)
		for _, page := range pages {
			require.True(t, page.Width >= 0 && page.Height >= 0)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, count := range []int{1, 100, 10_000} {
		pdf := samplepdf.WithPages(slices.Repeat([]samplepdf.Page{{Width: 595, Height: 842}}, count)...)
		b.Run(fmt.Sprint(count, "pages"), func(b *testing.B) {
			for b.Loop() {
				_, err := read(pdf)
				require.NoError(b, err)
			}
		})
	}
}
