package layout_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/signpace/signpace"

// A folder is a part of the tree in docs/architecture.md, with the other parts that it may import.
// "." is the root package alone, and any other name covers the folders below it.
type folder struct {
	name    string
	imports []string
}

// folders has the more specific names first.
func folders() []folder {
	helpers := []string{"internal/text", "internal/httpx", "internal/once", "internal/pace/sleep"}
	return []folder{
		{"cmd/signpace", []string{".", "bulk", "redisstore", "provider", "internal/vendors", "internal/mockserver", "internal/text"}},
		{"signpacetest", []string{".", "internal/vendors", "internal/mockserver"}},
		{"internal/vendors", []string{".", "provider", "internal/mockserver"}},
		{"bulk", append([]string{"."}, helpers...)},
		{"redisstore", []string{"."}},
		{"provider", append([]string{"."}, helpers...)},
		{".", []string{"internal/httpx", "internal/once", "internal/pace", "internal/store", "internal/text"}},
		{"internal/httpx", []string{"internal/once/fingerprint", "internal/text"}},
		{"internal/once", []string{"internal/store", "internal/text"}},
		{"internal/pace", []string{"internal/store"}},
		{"internal/store", nil},
		{"internal/text", nil},
		{"internal/mockserver", nil},
		{"examples", []string{".", "bulk", "provider", "signpacetest"}},
	}
}

func within(path, name string) bool { return path == name || strings.HasPrefix(path, name+"/") }

func relative(importPath string) string {
	if importPath == module {
		return "."
	}
	return strings.TrimPrefix(importPath, module+"/")
}

func TestEachFolderImportsOnlyWhatTheTreeAllows(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}{{end}}`
	for _, line := range goList(t, format, "./...") {
		importer, imported, _ := strings.Cut(line, " ")
		from, to := relative(importer), relative(imported)
		if !within(imported, module) || within(from, "internal/e2e") {
			continue
		}
		i := slices.IndexFunc(folders(), func(f folder) bool { return within(from, f.name) })
		require.GreaterOrEqual(t, i, 0, "%s has no place in the tree", from)
		home := folders()[i]
		allowed := slices.ContainsFunc(append(home.imports, home.name), func(name string) bool { return within(to, name) })
		assert.True(t, allowed, "%s must not import %s", from, to)
	}
}

func TestTheArchitecturePageShowsEveryFolder(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(moduleRoot, "docs/architecture.md"))
	require.NoError(t, err)
	for _, f := range folders() {
		if f.name != "." {
			assert.Regexp(t, `(?m)^(\S+ )*`+regexp.QuoteMeta(f.name)+`/`, string(page))
		}
	}
	internal, err := os.ReadDir(filepath.Join(moduleRoot, "internal"))
	require.NoError(t, err)
	assert.LessOrEqual(t, len(internal), 8, "a new package belongs under the folder that it serves")
}
