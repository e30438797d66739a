package signpace_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/mockserver/samplepdf"
	"github.com/signpace/signpace/signpacetest"
)

// recorder is a provider that keeps what the client has prepared for it.
type recorder struct {
	testkit.OwnProvider
	offers      signpace.Offers
	sent        signpace.SendParams
	created     signpace.TemplateCreateParams
	fingerprint string
}

func (r *recorder) Profile() (signpace.Profile, error) {
	profile, err := r.OwnProvider.Profile()
	profile.Offers = r.offers
	return profile, err
}

func (r *recorder) SendEnvelope(_ context.Context, call *signpace.Call, params signpace.SendParams) (*signpace.Envelope, error) {
	r.sent, r.fingerprint = params, call.Fingerprint()
	return &signpace.Envelope{ID: "1"}, nil
}

func (r *recorder) CreateTemplate(_ context.Context, _ *signpace.Call, params signpace.TemplateCreateParams) (*signpace.Template, error) {
	r.created = params
	return &signpace.Template{ID: "1"}, nil
}

func recording(t *testing.T, offers signpace.Offers) (*signpace.Client, *recorder) {
	r := &recorder{offers: offers}
	return testkit.Script().Client(t, r), r
}

func offersEverything() signpace.Offers {
	return signpace.Offers{Forms: true, Approvers: true, Viewers: true, NamedCC: true, AccessCode: true, CodeBySMS: true}
}

func onPage(page int) signpace.Field { return signpace.Field{Page: page, Width: 20, Height: 5} }

func withFields(file signpace.File, fields ...signpace.Field) signpace.SendParams {
	return signpace.SendParams{Files: []signpace.File{file}, Signers: []signpace.Signer{{Email: testkit.Signer, Fields: fields}}}
}

func twoPages() []byte {
	return samplepdf.WithPages(samplepdf.Page{Width: 612, Height: 792}, samplepdf.Page{Width: 595, Height: 842, Rotate: 90})
}

func TestThePDFGivesEachFieldItsPagesSize(t *testing.T) {
	client, r := recording(t, signpace.Offers{})
	stream := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewBuffer(twoPages())), nil }
	given := onPage(1)
	given.PageWidth, given.PageHeight = 100, 200
	fields := []signpace.Field{onPage(1), onPage(2), given}
	sizes := func(fields []signpace.Field) (all []float64) {
		for _, f := range fields {
			all = append(all, f.PageWidth, f.PageHeight)
		}
		return all
	}
	for _, file := range []signpace.File{
		signpace.FileFromBytes("a.pdf", twoPages()),
		signpace.FileFromBytes("after a byte order mark.pdf", slices.Concat([]byte("\ufeff"), twoPages())),
		{Name: "stream.pdf", Open: stream},
	} {
		testkit.Send(t, client, withFields(file, fields...))
		assert.Equal(t, []float64{612, 792, 842, 595, 100, 200}, sizes(r.sent.Signers[0].Fields), file.Name)
		_, err := client.Templates.Create(t.Context(), signpace.TemplateCreateParams{Files: []signpace.File{file}, Slots: []signpace.Slot{{Name: "A", Fields: fields}}})
		require.NoError(t, err)
		assert.Equal(t, r.sent.Signers[0].Fields, r.created.Slots[0].Fields)
	}
	assert.Zero(t, fields[0].PageWidth, "the caller's fields are not changed")

	testkit.Send(t, client, withFields(signpace.FileFromBytes("a.pdf", samplepdf.Damaged()), onPage(9)))
	assert.Zero(t, r.sent.Signers[0].Fields[0].PageWidth, "a file that can't be parsed is still sent")
}

func TestOnlyAPDFThatNeedsAPasswordIsRefused(t *testing.T) {
	client, _ := recording(t, signpace.Offers{})
	const folder = "internal/httpx/upload/pdfpages/testdata/"
	testkit.Send(t, client, withFields(signpace.FileFromPath(folder+"owner-r6.pdf"), onPage(2)))
	_, err := client.Envelopes.Send(t.Context(), withFields(signpace.FileFromPath(folder+"locked-r6.pdf")))
	require.ErrorIs(t, err, signpace.ErrInvalidRequest)
	require.ErrorContains(t, err, "needs a password")
}

func TestABadFieldIsRefusedInASendAndInATemplate(t *testing.T) {
	client, _ := recording(t, offersEverything())
	files := []signpace.File{signpace.FileFromBytes("a.pdf", twoPages())}
	type field = signpace.Field
	for want, fields := range map[string][]field{
		"ends at page 2":          {onPage(3)},
		"not a field type":        {{Anchor: "a", Type: "stamp"}},
		"set Type":                {{Anchor: "a", Label: "x"}},
		"text field has no Opt":   {{Anchor: "a", Type: signpace.FieldText, Options: []string{"x"}}},
		"a Label or Options":      {{Anchor: "a", Type: signpace.FieldCheckbox}},
		"to choose from":          {{Anchor: "a", Type: signpace.FieldRadio, Options: []string{"x"}}},
		"must differ":             {{Anchor: "a", Type: signpace.FieldDropdown, Options: []string{"x", "x"}}},
		"one line":                {{Anchor: "a", Type: signpace.FieldDropdown, Options: []string{"x\ny"}}},
		"number":                  {{Anchor: "a", Type: signpace.FieldNumber, Value: "ten"}},
		"UTF-8":                   {{Anchor: "a", Type: signpace.FieldText, Value: "\xff"}},
		"another field labelled":  {{Anchor: "a", Type: signpace.FieldText, Label: "x"}, {Anchor: "b", Type: signpace.FieldText, Label: " x "}},
		"File is 1":               {{Anchor: "a", File: 1}},
		"percentages":             {{Page: 1, X: 90, Width: 20, Height: 5}},
		"keep the field on":       {{Page: 1, X: math.NaN(), Width: 20, Height: 5}},
		"in points":               {{Page: 1, Width: 20, Height: 5, PageWidth: 8.5, PageHeight: 11}},
		"not both":                {{Anchor: "a", Page: 1}},
		"with a Width and a Heig": {{Page: 1}},
	} {
		_, sendErr := client.Envelopes.Send(t.Context(), withFields(files[0], fields...))
		_, createErr := client.Templates.Create(t.Context(), signpace.TemplateCreateParams{Files: files, Slots: []signpace.Slot{{Name: "A", Fields: fields}}})
		for _, err := range []error{sendErr, createErr} {
			require.ErrorIs(t, err, signpace.ErrInvalidRequest, want)
			require.ErrorContains(t, err, want)
		}
	}
}

func TestABadSignerIsRefused(t *testing.T) {
	client, _ := recording(t, offersEverything())
	for want, signer := range map[string]signpace.Signer{
		"not a role":             {Role: "witness"},
		"fills in nothing":       {Role: signpace.RoleViewer, Fields: []signpace.Field{onPage(1)}},
		"no code protects":       {Role: signpace.RoleCC, Protection: signpace.Protection{AccessCode: "1234"}},
		"only with SecondFactor": {Protection: signpace.Protection{Phone: "+41791234567"}},
		"international form":     {Protection: signpace.Protection{SecondFactor: true, Phone: "079 123 45 67"}},
		"nobody signs":           {Role: signpace.RoleCC},
	} {
		params := testkit.Offer(testkit.Signer)
		signer.Email = testkit.Signer
		params.Signers[0] = signer
		_, err := client.Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest, want)
		require.ErrorContains(t, err, want)
	}
}

func TestWhatIsNotOfferedNeverReachesTheProvider(t *testing.T) {
	client, r := recording(t, signpace.Offers{})
	for _, signer := range []signpace.Signer{
		{Role: signpace.RoleApprover}, {Role: signpace.RoleViewer}, {Role: signpace.RoleCC},
		{Protection: signpace.Protection{AccessCode: "1234"}}, {Protection: signpace.Protection{SecondFactor: true}},
		{Fields: []signpace.Field{{Anchor: "a", Type: signpace.FieldText, Label: "x"}}},
	} {
		params := testkit.Offer(testkit.Signer)
		signer.Email = testkit.SecondSigner
		params.Signers = append(params.Signers, signer)
		_, err := client.Envelopes.Send(t.Context(), params)
		require.ErrorIs(t, err, errors.ErrUnsupported, "%+v", signer)
	}
	assert.Empty(t, r.sent.Signers)
}

func TestABadTemplateIsRefused(t *testing.T) {
	client, _ := recording(t, offersEverything())
	files := testkit.Offer(testkit.Signer).Files
	for want, params := range map[string]signpace.TemplateCreateParams{
		"there is no file": {Slots: []signpace.Slot{{Name: "A"}}},
		"nobody signs":     {Files: files, Slots: []signpace.Slot{{Name: "A", Role: signpace.RoleCC}}},
		"Slots[0].Name":    {Files: files, Slots: []signpace.Slot{{Name: " "}}},
		"Slots[1].Name":    {Files: files, Slots: []signpace.Slot{{Name: "A"}, {Name: "A "}}},
		"not a role":       {Files: files, Slots: []signpace.Slot{{Name: "A"}, {Name: "B", Role: "witness"}}},
		"UTF-8":            {Files: files, Slots: []signpace.Slot{{Name: "A"}}, Title: "\xff"},
	} {
		_, err := client.Templates.Create(t.Context(), params)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest, want)
		require.ErrorContains(t, err, want)
	}
}

// Vendors store fingerprints, so a send that an earlier release made must still match.
func TestParametersLeftAtZeroKeepTheReleasedFingerprint(t *testing.T) {
	client, r := recording(t, offersEverything())
	params := withFields(signpace.FileFromBytes("a.pdf", samplepdf.New("Offer")), onPage(1), signpace.Field{Type: signpace.FieldText, Anchor: "a"})
	params.CC, params.Sequential = []string{testkit.SecondSigner}, true
	testkit.Send(t, client, params)
	assert.Equal(t, "05e8f3708a3ea3ac11f106965e2df3e3", r.fingerprint)

	released := r.fingerprint
	params.Signers[0].Fields[1].Optional = true
	testkit.Send(t, client, params)
	assert.NotEqual(t, released, r.fingerprint)
}

func TestPrintingAndLoggingShowNoSecret(t *testing.T) {
	const secret = "s3cret"
	recipient := signpace.Recipient{ID: "r1", SigningURL: secret}
	env := signpace.Envelope{ID: "e1", Recipients: []signpace.Recipient{recipient}, Raw: []byte(`"` + secret + `"`)}
	protection := signpace.Protection{AccessCode: secret}
	signer, person := signpace.Signer{Protection: protection}, signpace.TemplateRecipient{Protection: protection}
	asBytes := fmt.Sprintf("%d", []byte(secret))
	for _, value := range []any{
		env, &env, recipient, &recipient, signpace.SigningLink{URL: secret}, &signpace.SigningLink{URL: secret},
		&signpace.Correction{Recipient: recipient}, signpace.WebhookEvent{Raw: env.Raw}, signpace.Template{Raw: env.Raw}, protection.AccessCode, protection, &protection, signer, person,
		signpace.SendParams{Signers: []signpace.Signer{signer}}, signpace.TemplateSendParams{Recipients: []signpace.TemplateRecipient{person}},
		[]signpace.Signer{signer}, struct{ Person signpace.TemplateRecipient }{person}, map[string]any{"protection": &protection},
	} {
		var out bytes.Buffer
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			fmt.Fprintf(&out, verb+verb, value, []any{value})
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		assert.NotContains(t, out.String(), secret, "%T", value)
		assert.NotContains(t, out.String(), asBytes[1:len(asBytes)-1], "%T", value)
	}
	assert.Regexp(t, `ID:e1 .*ID:r1 .*SigningURL:\[hidden\]`, fmt.Sprintf("%+v", &env))
}

func TestTheSlicesThatCallsReturnAreSafeToLog(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, _ := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		env := testkit.Send(t, client, testkit.Offer(testkit.Signer))
		link := env.Recipients[0].SigningURL
		require.NotEmpty(t, link)
		token := link[strings.LastIndex(link, "/")+1:]
		for id, value := range map[string]any{env.Recipients[0].ID: env.Recipients, env.ID: must(client.Envelopes.GetMany(t.Context(), []string{env.ID}))} {
			var out bytes.Buffer
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
			assert.Contains(t, out.String(), `"value":{"0":{"id":"`+id+`"`)
			assert.NotContains(t, out.String(), token)
			assert.Contains(t, string(must(json.Marshal(value))), token, "what is stored keeps its link")
		}
	})
}

func TestJSONNeverLosesASecretSilently(t *testing.T) {
	env := signpace.Envelope{Recipients: []signpace.Recipient{{SigningURL: "https://example.com/sign/1"}}, Raw: []byte(`{"a":1}`)}
	var stored signpace.Envelope
	require.NoError(t, json.Unmarshal(must(json.Marshal(env)), &stored))
	assert.Equal(t, env, stored)

	job := signpace.TemplateSendParams{Recipients: []signpace.TemplateRecipient{{Email: testkit.Signer}}}
	var queued signpace.TemplateSendParams
	require.NoError(t, json.Unmarshal(must(json.Marshal(job)), &queued))
	assert.Equal(t, job, queued)

	require.NoError(t, json.Unmarshal([]byte(`{"AccessCode":"1234"}`), &job.Recipients[0].Protection))
	assert.Equal(t, "1234", string(job.Recipients[0].Protection.AccessCode))
	_, err := json.Marshal(job)
	require.ErrorContains(t, err, "copy it to a string field of your own")
}
