package signpace_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goList returns the distinct lines that format gives for the packages and all that they import.
func goList(t *testing.T, format string, packages ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps", "-f", format}, packages...)...).Output()
	require.NoError(t, err)
	return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == '\n' })))
}

func TestTheClientLinksFewModules(t *testing.T) {
	assert.Equal(t, []string{
		"github.com/dunglas/httpsfv", "github.com/hashicorp/go-cleanhttp", "github.com/hashicorp/go-retryablehttp",
		"github.com/signpace/signpace", "golang.org/x/time",
	}, goList(t, "{{with .Module}}{{.Path}}{{end}}", ".", "./provider/..."))
}

func TestTheCoreNamesNoVendor(t *testing.T) {
	paths := goList(t, `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`, ".", "./bulk", "./redisstore", "./internal/sheet")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotRegexp(t, "(?i)letssign|documenso|signkoi|dailyquota", string(code), path)
	}
}
