package signpacetest_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signpace/signpace/signpacetest"
)

func TestDocumensoSearchesAsILIKEDoes(t *testing.T) {
	_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	for copies := 1; copies <= 2; copies++ { // the second round adds to what was already searched
		for _, title := range []string{"Offer_1 offer", "Offer-12", "ÜBER 100%"} {
			vendor.AddTemplate(signpacetest.Template{Title: title, Slots: []string{"Candidate"}})
		}
		for query, matches := range map[string]int{
			"": 3, "%": 3, "r": 3, "candid": 3, "@example": 3, "OFFER": 2, "offer_1": 2, "off%12": 1,
			`offer\_1`: 1, `100\%`: 1, "über": 1, "offer-13": 0, "12%candidate": 0,
		} {
			found := getAs(t, vendor, vendor.Key(), "/envelope?query="+url.QueryEscape(query))
			assert.Contains(t, found, fmt.Sprintf(`"count":%d,`, matches*copies), query)
		}
	}
}
