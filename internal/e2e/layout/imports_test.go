package layout_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/pace/estimate"
	"github.com/signpace/signpace/internal/pace/scope"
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
		{"sqlstore", []string{"."}},
		{"oauth", append([]string{"."}, helpers...)},
		{"provider", append([]string{"."}, helpers...)},
		{".", []string{"internal/httpx", "internal/once", "internal/pace", "internal/store", "internal/text"}},
		{"internal/httpx", []string{"internal/once/fingerprint", "internal/store", "internal/text"}},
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

// The pacer's three parts meet only in the ledger. Go keeps each one's unexported state from the others.
func TestScopeEstimateAndDecideCannotTouchEachOthersState(t *testing.T) {
	const pace = module + "/internal/pace/"
	const format = `{{if and .Module .Module.Main}}{{.Name}}{{end}}`
	assert.Equal(t, []string{"limitheader", "scope"}, goList(t, format, pace+"scope"))
	assert.Equal(t, []string{"estimate", "limitheader"}, goList(t, format, pace+"estimate"))
	assert.Equal(t, []string{"decide", "estimate", "limitheader"}, goList(t, format, pace+"decide"))

	// A decision is given a forecast, which is a copy. It never gets the estimate itself.
	paths, err := filepath.Glob(filepath.Join(moduleRoot, "internal/pace/decide/*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		if !strings.HasSuffix(path, "_test.go") {
			assert.NotRegexp(t, `\bestimate\.(Limit|Hidden|New|Stored|Earlier)\b`, string(code), path)
		}
	}
	for _, state := range []reflect.Type{
		reflect.TypeFor[scope.Table](), reflect.TypeFor[scope.Bucket](), reflect.TypeFor[estimate.Limit](), reflect.TypeFor[estimate.Hidden](),
	} {
		for _, field := range reflect.VisibleFields(state) {
			assert.False(t, field.IsExported(), "%s.%s is open to other packages", state, field.Name)
		}
	}
}
