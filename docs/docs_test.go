// Package docs holds the manual to the code.
package docs

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/signpace/signpace"

func imports() []string {
	return []string{
		"context", "database/sql", "encoding/json", "errors", "fmt", "io", "iter", "log", "log/slog", "net/http", "net/url", "os", "testing", "testing/synctest", "time",
		"github.com/stretchr/testify/assert", "github.com/stretchr/testify/require",
		module, module + "/bulk", module + "/oauth", module + "/redisstore", module + "/sqlstore", module + "/signpacetest", module + "/provider/documenso", module + "/provider/letssign",
		module + "/provider/docusign", module + "/provider/docusign/jwtgrant", module + "/provider/dropboxsign",
	}
}

// given is what a snippet may take for granted.
const given = `
var (
	ctx context.Context
	t *testing.T
	provider signpace.Provider
	client *signpace.Client
	vendor *signpacetest.Server
	db *sql.DB
	params signpace.SendParams
	rows iter.Seq2[bulk.Row, error]
	err error
	apiKey, id, newSecret, oldSecret string
	seen func(string) bool
	queueDownload func(context.Context, string) error
)
`

// pages returns the text of each page of today's manual, by its path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	return readPages(t, "*.md", "../*.md", "../examples/*.md")
}

func readPages(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	return texts
}

// compiled imports packages as the compiler has built them.
func compiled(t *testing.T, fset *token.FileSet) types.Importer {
	t.Helper()
	list, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, imports()...)...).Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(list)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}

// source makes a file of a snippet, which is a whole file, declarations, or statements.
func source(snippet string) (text string, whole bool) {
	if strings.HasPrefix(snippet, "package ") {
		return snippet, true
	}
	if !regexp.MustCompile(`(?m)^(func|type) `).MatchString(snippet) {
		snippet = "func _() error {\n" + snippet + "\nreturn nil\n}"
	}
	text = "package snippet\n"
	for _, path := range imports() {
		text += fmt.Sprintf("import %q\n", path)
	}
	return text + given + snippet, false
}

func TestEveryGoSnippetCompiles(t *testing.T) {
	typeCheckSnippets(t, pages(t))
}

// Users have copied the snippets of each release into their programs.
func TestTheSnippetsOfEveryReleaseStillCompile(t *testing.T) {
	typeCheckSnippets(t, readPages(t, "testdata/release-*.md"))
}

func typeCheckSnippets(t *testing.T, texts map[string]string) {
	t.Helper()
	fset, checked := token.NewFileSet(), 0
	packages := compiled(t, fset)
	for page, text := range texts {
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			text, whole := source(match[1])
			file, err := parser.ParseFile(fset, page, text, 0)
			require.NoError(t, err, match[1])
			config := types.Config{Importer: packages, Error: func(err error) {
				if e, _ := errors.AsType[types.Error](err); whole || !strings.Contains(e.Msg, "and not used") {
					t.Errorf("%s: %s in:\n%s", page, e.Msg, match[1])
				}
			}}
			_, _ = config.Check("snippet", fset, []*ast.File{file}, nil) // Error has heard it
			checked++
		}
	}
	assert.Positive(t, checked)
}

// prose returns a page without its code blocks.
func prose(text string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "")
}

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(text string) []string {
	punctuation := regexp.MustCompile(`[^\pL\pN_ -]`)
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(prose(text), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]*)(?:#([^)]*))?\)`)
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(text), -1) {
			file, anchor := match[1], match[2]
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(readPages(t, target)[target]), anchor, "%s links to %s#%s", page, file, anchor)
			}
		}
	}
}
