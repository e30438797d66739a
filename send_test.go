package signpace_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/signpacetest"
)

type change = func(*signpace.SendParams)

func withField(f signpace.Field) change {
	return func(p *signpace.SendParams) { p.Signers[0].Fields = []signpace.Field{f} }
}

func withFile(f signpace.File) change { return func(p *signpace.SendParams) { p.Files[0] = f } }

func withEmail(email string) change {
	return func(p *signpace.SendParams) { p.Signers[0].Email = email }
}

func refusedUnsent(t *testing.T, provider signpace.Provider, kind error, changes map[string][]change) {
	t.Helper()
	s := script(success())
	client := s.client(t, provider)
	for field, list := range changes {
		for i, apply := range list {
			params := offer(signer)
			apply(&params)
			_, err := client.Envelopes.Send(t.Context(), params)
			require.ErrorIs(t, err, kind, "%s, case %d", field, i)
			assert.Equal(t, field, failure(t, err).Field)
			require.ErrorIs(t, client.Envelopes.Check(t.Context(), params), kind)
		}
	}
	require.NoError(t, client.Envelopes.Check(t.Context(), offer(signer)))
	assert.Empty(t, s.seen())
}

func TestBadInputIsRefusedBeforeATokenIsSpent(t *testing.T) {
	endless := signpace.File{Name: "endless.pdf", Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(strings.NewReader("%PDF-"), rand.NewChaCha8([32]byte{}))), nil
	}}
	for _, provider := range []signpace.Provider{letssign.New(), documenso.New(documenso.WithMaxFileSize(1 << 20))} {
		refusedUnsent(t, provider, signpace.ErrInvalidRequest, map[string][]change{
			"Files":   {func(p *signpace.SendParams) { p.Files = nil }},
			"Signers": {func(p *signpace.SendParams) { p.Signers = nil }},
			"Files[0]": {
				withFile(signpace.File{}), withFile(signpace.FileFromBytes("a.pdf", nil)), withFile(signpace.FileFromBytes("a.pdf", []byte("hello"))),
				withFile(signpace.FileFromPath("testdata/none.pdf")), withFile(signpace.FileFromPath(".")), withFile(endless),
			},
			"Signers[0].Email": {
				withEmail(""), withEmail("a@b"), withEmail("a b@example.com"), withEmail("A <a@example.com>"), withEmail("a@example.com,b@example.com"),
				withEmail("a@example.com\r\nBcc: b@example.com"), withEmail("a\u200b@example.com"), withEmail(strings.Repeat("a", 250) + "@example.com"),
			},
			"Signers[0].Name": {func(p *signpace.SendParams) { p.Signers[0].Name = "Caf\xe9" }},
			"Signers[0].Fields[0]": {
				withField(signpace.Field{}), withField(signpace.Field{Anchor: "x", Type: "stamp"}), withField(signpace.Field{Anchor: "x", File: 1}),
				withField(signpace.Field{Anchor: "x", Page: 1}), withField(signpace.Field{Page: 1, X: 90, Width: 20, Height: 5}),
			},
			"CC[0]":         {func(p *signpace.SendParams) { p.CC = []string{"nobody"} }},
			"ExpiresInDays": {func(p *signpace.SendParams) { p.ExpiresInDays = -1 }},
			"Extra":         {func(p *signpace.SendParams) { p.Extra = map[string]any{"x": func() {}} }},
		})
	}
	refusedUnsent(t, letssign.New(), signpace.ErrInvalidRequest, map[string][]change{
		"Signers":              {func(p *signpace.SendParams) { p.Signers = slices.Repeat(p.Signers, 21) }},
		"ExpiresInDays":        {func(p *signpace.SendParams) { p.ExpiresInDays = 91 }},
		"Signers[0].Fields[0]": {withField(signpace.Field{Anchor: "[[ls:date:tenant]]"})},
	})
	refusedUnsent(t, documenso.New(), signpace.ErrInvalidRequest, map[string][]change{
		"Subject": {func(p *signpace.SendParams) { p.Subject = strings.Repeat("𝄞", 128) }},
		"Extra": {
			func(p *signpace.SendParams) { p.Extra = map[string]any{"externalId": "mine"} },
			func(p *signpace.SendParams) { p.Extra = map[string]any{"folderId": new("f1")} },
		},
	})
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	refusedUnsent(t, letssign.New(), errors.ErrUnsupported, map[string][]change{
		"Files":                {func(p *signpace.SendParams) { p.Files = slices.Repeat(p.Files, 2) }},
		"Title":                {func(p *signpace.SendParams) { p.Title = "x" }},
		"Subject":              {func(p *signpace.SendParams) { p.Subject = "x" }},
		"Message":              {func(p *signpace.SendParams) { p.Message = "x" }},
		"Signers[0].Fields[0]": {withField(signpace.Field{Page: 1, Width: 9, Height: 9}), withField(signpace.Field{Anchor: "Sign here"})},
	})
}

// parts reads a multipart request; a file's entry is its name and its type.
func parts(t *testing.T, a arrival) map[string]string {
	t.Helper()
	_, params, err := mime.ParseMediaType(a.header.Get("Content-Type"))
	require.NoError(t, err)
	form, err := multipart.NewReader(strings.NewReader(a.body), params["boundary"]).ReadForm(1 << 20)
	require.NoError(t, err)
	got := map[string]string{}
	for name, values := range form.Value {
		got[name] = values[0]
	}
	for name, files := range form.File {
		for _, file := range files {
			got[name] += file.Filename + " as " + file.Header.Get("Content-Type") + ";"
		}
	}
	return got
}

func TestWhatLetsSignIsSent(t *testing.T) {
	s := script(reply(201, created))
	params := offer(" "+signer+" ", second)
	params.Files[0].Name = "a\"b\r\nX: ü.pdf"
	params.Signers[0].Name, params.Signers[0].Fields = "One", []signpace.Field{{Anchor: "[[ls:signature:tenant]]"}}
	params.Signers[1].Extra = map[string]any{"locale": "de"}
	params.CC, params.Sequential, params.ExpiresInDays, params.Extra = []string{"copy@example.com"}, true, 30, map[string]any{"locale": "en"}
	send(t, s.client(t, letssign.New()), params)
	assert.Equal(t, map[string]string{
		"file": `a"b\r\nX: ü.pdf as application/pdf;`,
		"signers": `[{"email":"signer@example.com","name":"One","role":"tenant","signing_order":1},` +
			`{"email":"second@example.com","locale":"de","role":"signer2","signing_order":2}]`,
		"observer_emails": `["copy@example.com"]`, "signing_mode": "sequential", "expires_in_days": "30", "placement": "anchors", "locale": "en",
	}, parts(t, s.seen()[0]))
	assert.Equal(t, " "+signer+" ", params.Signers[0].Email, "the caller's parameters are not modified")

	send(t, s.client(t, letssign.New()), offer(signer))
	assert.NotContains(t, parts(t, s.seen()[1]), "placement", "naming the default would make it strict")
}

// The externalId is stored at the vendor: every release must make this one from these parameters.
func TestWhatDocumensoIsSent(t *testing.T) {
	const draft = `{"id":"envelope_a","status":"DRAFT","externalId":"sp:50%_a:0537bd822ddee959f6256fb3aa35ffa0"}`
	s := script(reply(200, `{"data":[]}`), reply(200, draft), reply(200, `{"data":[`+draft+`]}`), reply(200, draft))
	params := signpace.SendParams{
		Files:   []signpace.File{signpace.FileFromBytes("a.pdf", []byte("%PDF-a")), signpace.FileFromBytes("b.pdf", []byte("%PDF-b"))},
		Signers: []signpace.Signer{{Email: signer, Name: "One", Fields: []signpace.Field{{File: 1, Page: 2, X: 10, Y: 70, Width: 25, Height: 6}}}},
		CC:      []string{"copy@example.com"}, Sequential: true, Title: "T", Subject: "S", Message: "M", ExpiresInDays: 30,
		Extra: map[string]any{"folderId": "f1", "meta": map[string]any{"language": "de"}},
	}
	send(t, s.client(t, documenso.New()), params, signpace.WithIdempotencyKey("50%_a"))
	require.Len(t, s.seen(), 5, "search, create, search, check that the CC owns no field, distribute")
	assert.Equal(t, `GET /envelope?folderId=f1&page=1&perPage=100&query=sp%3A50%5C%25%5C_a%3A&type=DOCUMENT`, s.seen()[0].target)
	form := parts(t, s.seen()[1])
	assert.Equal(t, "a.pdf as application/pdf;b.pdf as application/pdf;", form["files"])
	assert.JSONEq(t, `{
		"title": "T", "type": "DOCUMENT", "folderId": "f1", "externalId": "sp:50%_a:0537bd822ddee959f6256fb3aa35ffa0",
		"meta": {"subject": "S", "message": "M", "language": "de", "signingOrder": "SEQUENTIAL", "envelopeExpirationPeriod": {"unit": "day", "amount": 30}},
		"recipients": [
			{"email": "signer@example.com", "name": "One", "role": "SIGNER", "signingOrder": 1,
			 "fields": [{"type": "SIGNATURE", "identifier": 1, "page": 2, "positionX": 10, "positionY": 70, "width": 25, "height": 6}]},
			{"email": "copy@example.com", "name": "", "role": "CC"}]}`, form["payload"])
}

func TestEverySignerOnDocumensoGetsOneSignatureField(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		params := offer("tagged@example.com", "anchored@example.com", "neither@example.com")
		params.Files[0] = signpacetest.PDF("{{SIGNATURE, r1}}", "Sign here")
		params.Signers[1].Fields = []signpace.Field{{Anchor: "Sign here"}}
		vendor.Inject(signpacetest.Fault{Match: "/field/", LoseReply: true, CommitAfter: 5 * sec, Times: 2})
		var raw struct{ Fields []struct{ RecipientID int } }
		env := get(t, client, send(t, client, params).ID)
		require.NoError(t, json.Unmarshal(env.Raw, &raw))
		assert.Len(t, raw.Fields, 3)
		assert.Equal(t, 1, strings.Count(string(env.Raw), `"label":"Sign here"`), "only the third keeps a default field")
		assert.Len(t, vendor.Outbox(), 3)
	})
}

func TestAMissingAnchorFreesTheKeyForTheCorrectedFile(t *testing.T) {
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params, key := offer(signer), signpace.WithIdempotencyKey("k")
		params.Signers[0].Fields = []signpace.Field{{Anchor: "[[ls:signature:tenant]]"}}
		_, err := client.Envelopes.Send(t.Context(), params, key)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		params.Files[0] = signpacetest.PDF("[[ls:signature:tenant]]")
		send(t, client, params, key)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestAnUploadIsTheSameInEveryProcess(t *testing.T) {
	virtually(t, func(t *testing.T) {
		s := script(reply(503, ""), reply(201, created))
		for range 2 {
			send(t, s.client(t, letssign.New()), offer(signer), signpace.WithIdempotencyKey("k1"))
		}
		for _, a := range s.seen()[1:] {
			assert.Equal(t, s.seen()[0].body, a.body)
			assert.Equal(t, s.seen()[0].header, a.header)
		}
		assert.Contains(t, parts(t, s.seen()[2]), "file")
	})
}

func TestAFileThatChangesIsNotSent(t *testing.T) {
	for name, later := range map[string]string{"one-shot": "", "shorter": "%PDF-1", "longer": "%PDF-1.4 and more", "edited": "%PDF-1.7"} {
		t.Run(name, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true})
			contents := []string{"%PDF-1.4", later}
			params := offer(signer)
			params.Files[0].Open = func() (io.ReadCloser, error) {
				defer func() { contents = contents[1:] }()
				return io.NopCloser(strings.NewReader(contents[0])), nil
			}
			_, err := client.Envelopes.Send(t.Context(), params)
			require.ErrorContains(t, err, "a file changed")
			require.NotErrorIs(t, err, signpace.ErrOutcomeUnknown)
			assert.Empty(t, vendor.Outbox())
		})
	}
}

func TestDownloads(t *testing.T) {
	pdf := append([]byte("%PDF-1.7\n"), bytes.Repeat([]byte{0xff, 0xfe, 0, '\r'}, 12500)...)
	forBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := offer(signer)
		params.Files[0] = signpace.FileFromBytes("a.pdf", pdf)
		id, dir := send(t, client, params).ID, t.TempDir()
		path := filepath.Join(dir, "signed.pdf")

		var got bytes.Buffer
		require.ErrorIs(t, client.Envelopes.Download(t.Context(), id, &got), signpace.ErrNotReady)
		require.ErrorIs(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, &got), signpace.ErrNotReady)
		assert.Zero(t, got.Len())
		require.NoError(t, vendor.Sign(id, signer))

		download := map[signpacetest.Vendor]string{signpacetest.LetsSign: "/signed", signpacetest.Documenso: "/download"}[name]
		vendor.Inject(signpacetest.Fault{Match: download, CutReply: true})
		require.ErrorIs(t, client.Envelopes.Save(t.Context(), id, path), io.ErrUnexpectedEOF)
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)

		vendor.Inject(signpacetest.Fault{Match: download, StatusCode: 503})
		require.NoError(t, client.Envelopes.Save(t.Context(), id, path))
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, append(slices.Clip(pdf), "% signed at the mock\n"...), saved)

		require.NoError(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, &got))
		assert.Contains(t, got.String(), signer+": signed")
	})
}

func TestDownloadingOneOfSeveralFiles(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		params := offer(signer)
		params.Files = append(params.Files, signpacetest.PDF("Annex"))
		env := get(t, client, send(t, client, params).ID)
		require.NoError(t, vendor.Sign(env.ID, signer))
		var got bytes.Buffer
		require.ErrorContains(t, client.Envelopes.Download(t.Context(), env.ID, &got), "DownloadFile")
		require.NoError(t, client.Envelopes.DownloadFile(t.Context(), env.ID, env.Files[1].ID, &got))
		assert.Contains(t, got.String(), "Annex")
	})
}

func TestAWebPageIsNotASignedFile(t *testing.T) {
	client := script(reply(200, "<html>Log in", "Content-Type: text/html")).client(t, letssign.New())
	assert.ErrorContains(t, client.Envelopes.Download(t.Context(), "d1", io.Discard), "not a file")
}

func TestADeclinedEnvelopeHasAnAuditTrailOnDocumenso(t *testing.T) {
	virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		id := send(t, client, offer(signer)).ID
		require.NoError(t, vendor.Decline(id, signer))
		require.ErrorIs(t, client.Envelopes.Download(t.Context(), id, io.Discard), signpace.ErrNotReady)
		assert.NoError(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, io.Discard))
	})
}
