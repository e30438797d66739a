package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/mockserver"
)

// threePages returns a PDF of two upright A4 pages, and between them a US Letter page that is turned
// by 90 degrees, and so is shown 792 points wide and 612 high.
func threePages() signpace.File {
	objects := []string{
		"<< /Type /Catalog /Pages 2 0 R >>",
		"<< /Type /Pages /Kids [3 0 R 4 0 R 5 0 R] /Count 3 /MediaBox [0 0 595 842] >>",
		"<< /Type /Page /Parent 2 0 R >>",
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Rotate 90 >>",
		"<< /Type /Page /Parent 2 0 R >>",
	}
	pdf, xref := []byte("%PDF-1.4\n"), "xref\n0 6\n0000000000 65535 f \n"
	for i, object := range objects {
		xref += fmt.Sprintf("%010d 00000 n \n", len(pdf))
		pdf = fmt.Appendf(pdf, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return signpace.FileFromBytes("form.pdf", fmt.Appendf(pdf, "%strailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", xref, len(pdf)))
}

func threePageForm() signpace.SendParams {
	at := func(page int, x, y float64, f signpace.Field) signpace.Field {
		f.Page, f.X, f.Y, f.Width, f.Height = page, x, y, 30, 9
		return f
	}
	return signpace.SendParams{Files: []signpace.File{threePages()}, Sequential: true, Signers: []signpace.Signer{
		{Email: signer, Fields: []signpace.Field{
			at(1, 10, 10, signpace.Field{Type: signpace.FieldText, Label: "Salary", Value: "85,000", ReadOnly: true}),
			at(1, 10, 20, signpace.Field{Type: signpace.FieldText, Label: "City", Value: "Bern"}),
			at(1, 10, 30, signpace.Field{Type: signpace.FieldNumber, Label: "Children"}),
			at(1, 10, 40, signpace.Field{Type: signpace.FieldRadio, Label: "Plan", Options: []string{"Basic", "Plus"}}),
			at(1, 10, 50, signpace.Field{Type: signpace.FieldCheckbox, Label: "Extras", Options: []string{"Bike", "Gym", "Rail"}}),
			at(1, 10, 60, signpace.Field{Type: signpace.FieldDropdown, Label: "Site", Options: []string{"North", "South"}}),
			at(1, 10, 70, signpace.Field{Type: signpace.FieldCheckbox, Label: "Newsletter", Optional: true}),
			at(2, 50, 25, signpace.Field{Type: signpace.FieldText, Label: "Remarks"}),
			at(3, 10, 80, signpace.Field{}),
		}},
		{Email: otherSigner, Fields: []signpace.Field{
			at(3, 60, 50, signpace.Field{Type: signpace.FieldText, Label: "City"}),
			at(3, 60, 80, signpace.Field{}),
		}},
	}}
}

func TestOneFormGivesTheSameValuesOnEveryVendor(t *testing.T) {
	// The names of a field's page and corner in each vendor's request, and the corners of the field on
	// the turned page and of the second signer's field on the last one.
	type place struct{ page, x, y float64 }
	wires := map[string]struct {
		page, x, y string
		want       []place
	}{
		"documenso":   {"page", "positionX", "positionY", []place{{2, 50, 25}, {3, 60, 50}}},
		"docusign":    {"pageNumber", "xPosition", "yPosition", []place{{2, 396 - 3, 153 - 2}, {3, 357 - 3, 421 - 2}}}, // with the shift that it advises
		"dropboxsign": {"page", "x", "y", []place{{2, 396, 153}, {3, 357, 421}}},
	}
	forEachSubject(t, func(t *testing.T, s subject) {
		wire, takesForms := wires[s.Name]
		if !takesForms {
			t.Skip("the vendor takes no forms")
		}
		virtually(t, "form", func(t *testing.T) {
			a := s.open(t, mockserver.Config{})
			sent := &recording{next: a.transport}
			a.transport = sent
			a.connect(apiKey)
			env, err := a.client.Envelopes.Send(t.Context(), threePageForm())
			require.NoError(t, err)

			var places []place
			for _, object := range sent.objects() {
				places = append(places, place{number(object[wire.page]), number(object[wire.x]), number(object[wire.y])})
			}
			assert.Subset(t, places, wire.want)

			time.Sleep(time.Minute)
			require.NoError(t, a.mock.SignWith(env.ID, signer, map[string]string{
				"City": "Zürich", "Children": "2", "Plan": "Plus", "Extras": "Rail\nBike", "Site": "South", "Remarks": "None",
			}))
			require.NoError(t, a.mock.SignWith(env.ID, otherSigner, map[string]string{"City": "Basel"}))
			assert.Equal(t, signpace.StatusCompleted, a.read(env.ID).Status)

			got, err := a.client.Envelopes.Values(t.Context(), env.ID)
			require.NoError(t, err)
			first, second := env.Recipients[0].ID, env.Recipients[1].ID
			assert.ElementsMatch(t, []signpace.FieldValue{
				{Label: "Salary", Type: signpace.FieldText, Value: "85,000", RecipientID: first, Email: signer},
				{Label: "City", Type: signpace.FieldText, Value: "Zürich", RecipientID: first, Email: signer, Changed: true},
				{Label: "Children", Type: signpace.FieldNumber, Value: "2", RecipientID: first, Email: signer},
				{Label: "Plan", Type: signpace.FieldRadio, Value: "Plus", RecipientID: first, Email: signer},
				{Label: "Extras", Type: signpace.FieldCheckbox, Value: "Bike\nRail", RecipientID: first, Email: signer},
				{Label: "Site", Type: signpace.FieldDropdown, Value: "South", RecipientID: first, Email: signer},
				{Label: "Newsletter", Type: signpace.FieldCheckbox, RecipientID: first, Email: signer},
				{Label: "Remarks", Type: signpace.FieldText, Value: "None", RecipientID: first, Email: signer},
				{Label: "City", Type: signpace.FieldText, Value: "Basel", RecipientID: second, Email: otherSigner},
			}, got)
		})
	})
}

// A program that labels no field, or that uses a template from AddTemplate, needs no SignWith.
func TestSignMakesUpValuesThatTheSenderDidNotAskForByLabel(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		virtually(t, "a plain text field", func(t *testing.T) {
			a := s.open(t, mockserver.Config{})
			if !a.client.Profile().Offers.Forms {
				t.Skip("the vendor takes no forms")
			}
			params := sendParams()
			params.Signers[0].Fields = cityFields()
			params.Signers[0].Fields[1].Label = ""
			a.addSent(params)
			require.NoError(t, a.mock.Sign(a.envelope, signer))
			assert.Equal(t, signpace.StatusCompleted, a.read(a.envelope).Status)
		})
		virtually(t, "a template's required field", func(t *testing.T) {
			a := s.open(t, mockserver.Config{})
			if !a.client.Profile().Offers.Forms {
				t.Skip("the vendor takes no forms")
			}
			a.template = a.mock.AddTemplate(mockserver.Template{Title: "Offer", Slots: []string{slot}, Fields: []mockserver.TemplateField{{Label: "City", Required: true}}})
			params := a.templateParams()
			env, err := a.client.Templates.Send(t.Context(), params)
			require.NoError(t, err)
			require.NoError(t, a.mock.Sign(env.ID, signer))
			assert.Equal(t, signpace.StatusCompleted, a.read(env.ID).Status)
		})
	})
}

// recording keeps the bodies of the requests.
type recording struct {
	next   http.RoundTripper
	bodies []byte
}

func (r *recording) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		r.bodies = append(r.bodies, body...)
		req = req.Clone(req.Context())
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	return r.next.RoundTrip(req)
}

// objects returns every JSON object in the bodies, at any depth.
func (r *recording) objects() (objects []map[string]json.RawMessage) {
	for i, b := range r.bodies {
		var object map[string]json.RawMessage
		if b == '{' && json.NewDecoder(bytes.NewReader(r.bodies[i:])).Decode(&object) == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// number reads a JSON number, in quotes or not. It is zero for anything else.
func number(text json.RawMessage) float64 {
	n, _ := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	return n
}
