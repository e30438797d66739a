package signpacetest_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// sendForm sends Ann a template with a required, a read-only and a checkbox field.
func sendForm(t *testing.T) (vendor *signpacetest.Server, id string) {
	t.Helper()
	client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
	template := vendor.AddTemplate(signpacetest.Template{Title: "Offer", Slots: []string{"Employee"}, Fields: []signpacetest.TemplateField{
		{Label: "City", Required: true},
		{Label: "Salary", Value: "85,000", ReadOnly: true},
		{Label: "Extras", Type: signpace.FieldCheckbox, Options: []string{"Bike", "<Gym>"}},
	}})
	env, err := client.Templates.Send(t.Context(), signpace.TemplateSendParams{TemplateID: template, Recipients: []signpace.TemplateRecipient{{Slot: "Employee", Email: ann}}})
	require.NoError(t, err)
	return vendor, env.ID
}

func heldValues(vendor *signpacetest.Server, id string) map[string]string {
	held := map[string]string{}
	for _, f := range vendor.Fields(id) {
		if f.Label != "" {
			held[f.Label] = f.Value
		}
	}
	return held
}

func callMock(t *testing.T, vendor *signpacetest.Server, method, address, body string) (status int, reply string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as a browser and curl -d send it
	resp, err := vendor.Transport().RoundTrip(req)
	require.NoError(t, err)
	defer func() { assert.NoError(t, resp.Body.Close()) }()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(text)
}

func TestSignWithRefusesWhatTheSigningPageWould(t *testing.T) {
	vendor, id := sendForm(t)
	for want, values := range map[string]map[string]string{
		`"City" is required`:     {"Extras": "Bike"},
		`"Salary" is read-only`:  {"City": "Bern", "Salary": "99,000"},
		"has only the options":   {"City": "Bern", "Extras": "Car"},
		`no field labelled "Cy"`: {"City": "Bern", "Cy": "Bern"},
	} {
		require.ErrorContains(t, vendor.SignWith(id, ann, values), want)
	}
	assert.Equal(t, map[string]string{"City": "", "Salary": "85,000", "Extras": ""}, heldValues(vendor, id))
}

func TestTheHTTPControlFillsAndListsFields(t *testing.T) {
	vendor, id := sendForm(t)
	const control = "http://vendor.invalid/_mock"
	for body, want := range map[string]int{`{"City":7}`: http.StatusBadRequest, `{"City":""}`: http.StatusConflict} {
		status, _ := callMock(t, vendor, http.MethodPost, control+"/sign?email="+ann, body)
		assert.Equal(t, want, status, body)
	}
	status, _ := callMock(t, vendor, http.MethodPost, control+"/sign?email="+ann, `{"City":"Bern"}`)
	require.Equal(t, http.StatusOK, status)
	_, fields := callMock(t, vendor, http.MethodGet, control+"/fields?envelope="+id, "")
	assert.Contains(t, fields, `"email":"ann@example.com","label":"City","type":"text","value":"Bern"`)
}

func TestTheSigningPageTakesValues(t *testing.T) {
	vendor, id := sendForm(t)
	link := vendor.Messages()[0].Link
	_, page := callMock(t, vendor, http.MethodGet, link, "")
	assert.Contains(t, page, `<textarea name="City">`)
	assert.Contains(t, page, `<input type="checkbox" name="Extras" value="&lt;Gym&gt;">`)

	status, _ := callMock(t, vendor, http.MethodPost, link, url.Values{"City": {""}, "Extras": {"", "Bike"}}.Encode())
	require.Equal(t, http.StatusUnprocessableEntity, status)
	status, _ = callMock(t, vendor, http.MethodPost, link, url.Values{"City": {"Bern"}, "Extras": {"", "<Gym>", "Bike"}}.Encode())
	require.Equal(t, http.StatusOK, status)
	assert.Equal(t, map[string]string{"City": "Bern", "Salary": "85,000", "Extras": "Bike\n<Gym>"}, heldValues(vendor, id))
}
