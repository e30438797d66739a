package signpace_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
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
	s := testkit.Script(testkit.Success())
	client := s.Client(t, provider)
	for field, list := range changes {
		for i, apply := range list {
			params := testkit.Offer(testkit.Signer)
			apply(&params)
			_, err := client.Envelopes.Send(t.Context(), params)
			require.ErrorIs(t, err, kind, "%s, case %d", field, i)
			assert.Equal(t, field, testkit.Failure(t, err).Field)
			require.ErrorIs(t, client.Envelopes.Check(t.Context(), params), kind)
		}
	}
	require.NoError(t, client.Envelopes.Check(t.Context(), testkit.Offer(testkit.Signer)))
	assert.Empty(t, s.Seen())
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

func TestAMissingAnchorFreesTheKeyForTheCorrectedFile(t *testing.T) {
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params, key := testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k")
		params.Signers[0].Fields = []signpace.Field{{Anchor: "[[ls:signature:tenant]]"}}
		_, err := client.Envelopes.Send(t.Context(), params, key)
		require.ErrorIs(t, err, signpace.ErrInvalidRequest)
		params.Files[0] = signpacetest.PDF("[[ls:signature:tenant]]")
		testkit.Send(t, client, params, key)
		assert.Len(t, vendor.Outbox(), 1)
	})
}

func TestAnUploadIsTheSameInEveryProcess(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		s := testkit.Script(testkit.Reply(503, ""), testkit.Reply(201, testkit.Created))
		for range 2 {
			testkit.Send(t, s.Client(t, letssign.New()), testkit.Offer(testkit.Signer), signpace.WithIdempotencyKey("k1"))
		}
		for _, a := range s.Seen()[1:] {
			assert.Equal(t, s.Seen()[0].Body, a.Body)
			assert.Equal(t, s.Seen()[0].Header, a.Header)
		}
		assert.Contains(t, testkit.Parts(t, s.Seen()[2]), "file")
	})
}

func TestAFileThatChangesIsNotSent(t *testing.T) {
	for name, later := range map[string]string{"one-shot": "", "shorter": "%PDF-1", "longer": "%PDF-1.4 and more", "edited": "%PDF-1.7"} {
		t.Run(name, func(t *testing.T) {
			client, vendor := signpacetest.New(t, signpacetest.Config{Loopback: true})
			contents := []string{"%PDF-1.4", later}
			params := testkit.Offer(testkit.Signer)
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
	testkit.ForBothVendors(t, func(t *testing.T, name signpacetest.Vendor) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: name})
		params := testkit.Offer(testkit.Signer)
		params.Files[0] = signpace.FileFromBytes("a.pdf", pdf)
		id, dir := testkit.Send(t, client, params).ID, t.TempDir()
		path := filepath.Join(dir, "signed.pdf")

		var got bytes.Buffer
		require.ErrorIs(t, client.Envelopes.Download(t.Context(), id, &got), signpace.ErrNotReady)
		require.ErrorIs(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, &got), signpace.ErrNotReady)
		assert.Zero(t, got.Len())
		require.NoError(t, vendor.Sign(id, testkit.Signer))

		download := map[signpacetest.Vendor]string{signpacetest.LetsSign: "/signed", signpacetest.Documenso: "/download"}[name]
		vendor.Inject(signpacetest.Fault{Match: download, CutReply: true, Times: 6})
		require.ErrorIs(t, client.Envelopes.Save(t.Context(), id, path), io.ErrUnexpectedEOF)
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)

		vendor.Inject(signpacetest.Fault{Match: download, StatusCode: 503})
		vendor.Inject(signpacetest.Fault{Match: download, CutReply: true})
		require.NoError(t, client.Envelopes.Save(t.Context(), id, path))
		saved, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, append(slices.Clip(pdf), "% signed at the mock\n"...), saved)

		require.NoError(t, client.Envelopes.DownloadAuditTrail(t.Context(), id, &got))
		assert.Contains(t, got.String(), testkit.Signer+": signed")
	})
}

func TestDownloadingOneOfSeveralFiles(t *testing.T) {
	testkit.Virtually(t, func(t *testing.T) {
		client, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.Documenso})
		params := testkit.Offer(testkit.Signer)
		params.Files = append(params.Files, signpacetest.PDF("Annex"))
		env := testkit.Get(t, client, testkit.Send(t, client, params).ID)
		require.NoError(t, vendor.Sign(env.ID, testkit.Signer))
		var got bytes.Buffer
		require.ErrorContains(t, client.Envelopes.Download(t.Context(), env.ID, &got), "DownloadFile")
		require.NoError(t, client.Envelopes.DownloadFile(t.Context(), env.ID, env.Files[1].ID, &got))
		assert.Contains(t, got.String(), "Annex")
	})
}

func TestAWebPageIsNotASignedFile(t *testing.T) {
	client := testkit.Script(testkit.Reply(200, "<html>Log in", "Content-Type: text/html")).Client(t, letssign.New())
	assert.ErrorContains(t, client.Envelopes.Download(t.Context(), "d1", io.Discard), "not a file")
}

func TestASignInPageIsNotSavedAsAPDF(t *testing.T) {
	folder := t.TempDir()
	for _, page := range []string{"<html>Sign in</html>", strings.Repeat("<p>Sign in</p>", 1000)} {
		client := testkit.Script(testkit.Reply(200, page, "Content-Type: application/octet-stream")).Client(t, letssign.New())
		require.ErrorContains(t, client.Envelopes.Save(t.Context(), "d1", filepath.Join(folder, "signed.pdf")), "not a PDF")
		require.ErrorContains(t, client.Envelopes.SaveAuditTrail(t.Context(), "d1", filepath.Join(folder, "trail.pdf")), "not a PDF")
	}
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestAJobGivesUpTheDownloadOfACancelledEnvelope(t *testing.T) {
	for _, vendor := range []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign} {
		testkit.Virtually(t, func(t *testing.T) {
			client, _ := signpacetest.New(t, signpacetest.Config{Vendor: vendor})
			id := testkit.Send(t, client, testkit.Offer(testkit.Signer)).ID
			require.NoError(t, client.Envelopes.Cancel(t.Context(), id))
			time.Sleep(time.Minute)
			err := client.Envelopes.Download(t.Context(), id, io.Discard)
			require.ErrorContains(t, err, "has no signed file", vendor)
			step, _ := signpace.NextStep(err)
			assert.Equal(t, signpace.StepGiveUp, step, vendor)
		})
	}
}
