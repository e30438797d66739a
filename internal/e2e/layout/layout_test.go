package layout_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/vendors"
)

// moduleRoot is the folder that package patterns and file names are relative to.
const moduleRoot = "../../.."

// goList returns the distinct lines that format gives for the packages and all that they import.
func goList(t *testing.T, format string, packages ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps", "-f", format}, packages...)...)
	list.Dir = moduleRoot
	out, err := list.Output()
	require.NoError(t, err)
	return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == '\n' })))
}

func TestTheClientLinksFewModules(t *testing.T) {
	assert.Equal(t, []string{
		"github.com/dunglas/httpsfv", "github.com/hashicorp/go-cleanhttp", "github.com/hashicorp/go-retryablehttp",
		"github.com/signpace/signpace", "golang.org/x/time",
	}, goList(t, "{{with .Module}}{{.Path}}{{end}}", append(providerPackages(), ".", "./sqlstore")...))
}

// providerPackages lists each vendor's package, without the packages below it.
func providerPackages() []string {
	var packages []string
	for _, name := range vendors.All().Names() {
		packages = append(packages, "./provider/"+name)
	}
	return packages
}

func TestOnlyTheLoginsAndTheCommandLinkOAuth2(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .Deps}}{{if eq . "golang.org/x/oauth2"}}{{$.ImportPath}}{{end}}{{end}}{{end}}`
	assert.Equal(t, []string{
		"github.com/signpace/signpace/cmd/signpace",
		"github.com/signpace/signpace/internal/vendors/login",
		"github.com/signpace/signpace/oauth",
		"github.com/signpace/signpace/provider/docusign/jwtgrant",
	}, goList(t, format, "./..."))
}

func TestOnlyTheCommandLinksExcelize(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .Deps}}{{if eq . "github.com/xuri/excelize/v2"}}{{$.ImportPath}}{{end}}{{end}}{{end}}`
	assert.Equal(t, []string{
		"github.com/signpace/signpace/cmd/signpace",
		"github.com/signpace/signpace/cmd/signpace/internal/export",
		"github.com/signpace/signpace/cmd/signpace/internal/sheet",
		"github.com/signpace/signpace/cmd/signpace/internal/xlsx",
	}, goList(t, format, "./..."))
}

func TestOnlyTheCommandLinksPdfcpu(t *testing.T) {
	const format = `{{if and .Module .Module.Main}}{{range .Deps}}{{if eq . "github.com/pdfcpu/pdfcpu/pkg/pdfcpu/types"}}{{$.ImportPath}}{{end}}{{end}}{{end}}`
	assert.Equal(t, []string{
		"github.com/signpace/signpace/cmd/signpace",
		"github.com/signpace/signpace/cmd/signpace/internal/preview",
	}, goList(t, format, "./..."))
}

// ownFiles lists the non-test files of this module that the packages are built from.
func ownFiles(t *testing.T, packages ...string) []string {
	t.Helper()
	paths := goList(t, `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`, packages...)
	require.NotEmpty(t, paths)
	return paths
}

func anyVendor() *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(vendors.All().Names(), "|"))
}

func TestTheCoreNamesNoVendor(t *testing.T) {
	for _, path := range ownFiles(t, ".", "./bulk", "./oauth", "./redisstore", "./sqlstore", "./cmd/signpace/internal/sheet") {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotRegexp(t, anyVendor(), string(code), path)
	}
}

// A vendor's name belongs in its provider's folder, its mock's and its login's files, and their lists. Elsewhere
// only signpacetest's constants, the demo and examples in help and comments may have it.
func TestOnlyTheListNamesVendors(t *testing.T) {
	root, err := filepath.Abs(moduleRoot)
	require.NoError(t, err)
	allowed := []string{"internal/vendors/list.go", "internal/vendors/login/login.go", "signpacetest/config.go", "cmd/signpace/demo.go"}
	example := regexp.MustCompile(`(?m)^.*  signpace \w+ .*--provider .*$|^//\t.*$`)
	for _, path := range ownFiles(t, "./cmd/signpace", "./signpacetest") {
		relative, err := filepath.Rel(root, path)
		require.NoError(t, err)
		if anyVendor().MatchString(relative) || slices.Contains(allowed, filepath.ToSlash(relative)) {
			continue
		}
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Empty(t, anyVendor().FindAllString(example.ReplaceAllString(string(code), ""), -1), relative)
	}
}
