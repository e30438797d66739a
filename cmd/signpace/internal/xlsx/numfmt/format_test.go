package numfmt_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/cmd/signpace/internal/xlsx/numfmt"
)

const accounting = `_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)`

func TestANumberIsShownAsInASpreadsheet(t *testing.T) {
	for code, shown := range map[string]map[float64]string{
		`"Paid";"Refund";"None"`:              {5: "Paid", -5: "Refund", 0: "None"},
		`[=1]"Yes";[=0]"No"`:                  {1: "Yes", 0: "No"},
		`[>=1000000]0.0,,"M";[>=1000]0,"K";0`: {72000: "72K", 1250000: "1.3M", 999: "999", -5: "-5"},
		`[<0](0);0`:                           {-5: "(5)", 5: "5"},
		`[=0]"-";0.0`:                         {0: "-", -1: "-1.0"},
		`[<=9999999]###-####;(###) ###-####`:  {5551234: "555-1234", 2125551234: "(212) 555-1234"},
		`"$"#,##0.00_);[Red]\("$"#,##0.00\)`:  {1234.5: "$1,234.50", -1234.5: "($1,234.50)"},
		accounting:                            {1234.5: "$1,234.50", -5: "$(5.00)", 0: "$-"},
		`"$"#,##0`:                            {-1234.5: "-$1,235", 999999.5: "$1,000,000"},
		`[$USD] #,##0.00`:                     {5: "USD 5.00"},
		`#,##0.00\ [$€-1]`:                    {5: "5.00 €"},
		"0.00":                                {1.005: "1.01", -1.005: "-1.01", 9.995: "10.00", 0.004: "0.00", -0.001: "0.00"},
		"0%":                                  {0.285: "29%", 1.005: "101%"},
		`0"%"`:                                {29: "29%"},
		"0":                                   {0.5: "1", 2.5: "3", 123456789012345678: "123456789012346000"},
		"#.##":                                {5: "5.", 0.5: ".5"},
		".00":                                 {12.345: "12.35"},
		"0,000":                               {5: "0,005"},
		"#,##0,":                              {1234567: "1,235"},
		"00000-0000":                          {21341234: "02134-1234"},
		`"EMP-"0000`:                          {7: "EMP-0007", 12345: "EMP-12345"},
		"0.00E+00":                            {0: "0.00E+00", 9.995: "1.00E+01", 0.00123: "1.23E-03"},
		`General" days"`:                      {1.5: "1.5 days", -2: "-2 days"},
		"0;;":                                 {-5: "", 0: ""},
		"m/d/yy":                              {46419: "2/1/27", 61: "3/1/00"},
		"[$-409]dddd, mmmm d, yyyy;@":         {46419: "Monday, February 1, 2027"},
		`[$-F800]dddd\,\ mmmm\ dd\,\ yyyy`:    {46419: "2027-02-01"},
		"[$-407]dd.mm.yyyy":                   {46419: "01.02.2027"},
		"mmm":                                 {46419: "Feb"},
		`yyyy-mm-dd"T"hh:mm:ss`:               {46419.75: "2027-02-01T18:00:00", 46419.999999: "2027-02-02T00:00:00"},
		"h:mm AM/PM":                          {0: "12:00 AM", 0.5: "12:00 PM", 0.7505: "6:00 PM"},
		"mm:ss.0":                             {0.001: "01:26.4"},
		"[h]:mm":                              {1.5: "36:00", 46419.75: "1114074:00"},
		"[mm]:ss":                             {0.5: "720:00"},
	} {
		for number, want := range shown {
			got, ok := numfmt.Parse(code).Number(number, false)
			assert.True(t, ok, "%v in %s", number, code)
			assert.Equal(t, want, strings.TrimSpace(got), "%v in %s", number, code)
		}
	}
}

func TestEveryHalfCentRoundsUp(t *testing.T) {
	format := numfmt.Parse("0.00")
	for cents := range 10_000 {
		number, err := strconv.ParseFloat(fmt.Sprintf("%d.%02d5", cents/100, cents%100), 64)
		require.NoError(t, err)
		got, _ := format.Number(number, false)
		require.Equal(t, fmt.Sprintf("%d.%02d", (cents+1)/100, (cents+1)%100), got)
	}
}

func TestAnUncertainResultIsRefused(t *testing.T) {
	for code, number := range map[string]float64{
		`[=1]"Yes";[=0]"No"`: 2, `[>100]"a";"b";"c"`: 5, `0;[>5]0.0`: 7, `[>1E3]0;0.0`: 5, `[<=-1000]0,;0`: -5, `"Yes"`: -1,
		"# ?/?": 1.5, "##0.0E+0": 12345, "0,.0": 1500, "0.0.0": 1, "0%%": 1, "*-0": 1, `0"open`: 1, "[Red]": 1, `"x"@`: 1, "0;0;0;0;0": 1,
		"[DBNum1]0": 1, "[$-2000401]0": 1, "[$-407]mmmm": 46419, "[$-1070000]d/m/yyyy": 46419, "ggge": 46419, "bbbb": 46419, "mmmmm": 46419,
		"yyyy-mm-dd": 60, "d/m/yy": 3e6, "h:mm": -0.5, "d [h]": 100, "h A/P": 0.5, strings.Repeat("0", 256): 1,
	} {
		_, ok := numfmt.Parse(code).Number(number, false)
		assert.False(t, ok, "%v in %s", number, code)
	}
}

func TestATextTakesOnlyTheTextSection(t *testing.T) {
	for code, want := range map[string]string{
		"0.00": "ada", "# ?/?": "ada", accounting: "ada", "m/d/yy;@": "ada", `@"@example.test"`: "ada@example.test", `0;0;0;"n/a"`: "n/a", ";;;": "",
	} {
		got, ok := numfmt.Parse(code).Text("ada")
		assert.True(t, ok, code)
		assert.Equal(t, want, got, code)
	}
}

func FuzzAnyFormat(f *testing.F) {
	for _, code := range []string{accounting, `[>=1000]0.0,"K";[<0]0%;General`, "[$-409]d mmm yyyy h:mm:ss.00 AM/PM", "[h]:mm", "0.0E+00"} {
		f.Add(code, 46419.285)
	}
	f.Fuzz(func(t *testing.T, code string, number float64) {
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return
		}
		format := numfmt.Parse(code)
		shown, _ := format.Number(number, false)
		require.Less(t, len(shown), 2000+100*len(code))
		text, _ := format.Text("x")
		require.LessOrEqual(t, len(text), len(code)+1)

		// Whatever the number, two decimals stay within half a cent of its 15 digits.
		shown, ok := numfmt.Parse("#,##0.00").Number(number/2, false)
		require.True(t, ok)
		back, err := strconv.ParseFloat(strings.ReplaceAll(shown, ",", ""), 64)
		require.NoError(t, err)
		require.InDelta(t, number/2, back, 0.00501+math.Abs(number)*1e-14)
	})
}
