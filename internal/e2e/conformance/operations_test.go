package conformance

import (
	"bytes"
	"context"
	"io"
	"iter"
	"reflect"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
)

// operation is one typed call of the client.
type operation struct {
	name string
	// needs is the optional interface that a provider must implement to offer the call.
	needs reflect.Type
	// prepare, unless nil, adds what the call acts on to the account.
	prepare func(*account)
	// call makes the call. If the call succeeds, it also checks the result.
	call call
	// effects counts how often a write was carried out. It is nil for a read.
	effects func(*account) int
	// noID marks a call that takes no id, or that does not fail for an unknown one.
	noID bool
	// optional marks a parameter that a provider may refuse although it has the interface.
	optional bool
}

type call func(ctx context.Context, a *account, opts ...signpace.CallOption) error

func (op operation) offeredBy(provider signpace.Provider) bool {
	return reflect.TypeOf(provider).Implements(op.needs)
}

func operations() []operation {
	pending, completed, template := (*account).addPending, (*account).addCompleted, (*account).addTemplate
	invitations, reminders, withdrawals := (*account).invitations, (*account).reminders, (*account).withdrawals
	correctable, corrections := (*account).addCorrectable, (*account).corrections
	return append([]operation{
		{name: "Send", needs: reflect.TypeFor[signpace.EnvelopeSender](), call: send, effects: invitations, noID: true},
		{name: "Get", needs: reflect.TypeFor[signpace.EnvelopeGetter](), prepare: pending, call: get},
		{name: "GetWithHistory", needs: reflect.TypeFor[signpace.EnvelopeGetter](), prepare: pending, call: getWithHistory},
		{name: "SigningLink", needs: reflect.TypeFor[signpace.SigningLinkGetter](), prepare: (*account).addLinkable, call: signingLink},
		{name: "Correct", needs: reflect.TypeFor[signpace.RecipientCorrector](), prepare: correctable, call: correct(false), effects: corrections},
		{name: "Correct with RevokeLink", needs: reflect.TypeFor[signpace.RecipientCorrector](), prepare: correctable, call: correct(true), effects: corrections, optional: true},
		{name: "GetMany", needs: reflect.TypeFor[signpace.EnvelopeGetter](), prepare: pending, call: getMany, noID: true},
		{name: "Wait", needs: reflect.TypeFor[signpace.EnvelopeGetter](), prepare: completed, call: wait},
		{name: "List", needs: reflect.TypeFor[signpace.EnvelopeLister](), prepare: pending, call: list, noID: true},
		{name: "Remind", needs: reflect.TypeFor[signpace.EnvelopeReminder](), prepare: pending, call: remind, effects: reminders},
		{name: "Resend", needs: reflect.TypeFor[signpace.EnvelopeResender](), prepare: pending, call: resend, effects: reminders},
		{name: "Cancel", needs: reflect.TypeFor[signpace.EnvelopeCanceller](), prepare: pending, call: cancel, effects: withdrawals},
		{name: "CancelWithReason", needs: reflect.TypeFor[signpace.EnvelopeReasonCanceller](), prepare: pending, call: cancelWithReason, effects: withdrawals},
		{name: "Delete", needs: reflect.TypeFor[signpace.EnvelopeDeleter](), prepare: pending, call: remove, effects: withdrawals},
		{name: "Download", needs: reflect.TypeFor[signpace.EnvelopeDownloader](), prepare: completed, call: download((*signpace.EnvelopeService).Download, "% signed")},
		{name: "DownloadAuditTrail", needs: reflect.TypeFor[signpace.AuditTrailDownloader](), prepare: completed, call: download((*signpace.EnvelopeService).DownloadAuditTrail, "Audit trail")},
		{name: "Quota", needs: reflect.TypeFor[signpace.QuotaGetter](), prepare: pending, call: quota, noID: true},
		{name: "Templates.Send", needs: reflect.TypeFor[signpace.TemplateSender](), prepare: template, call: sendTemplate, effects: invitations},
		{name: "Templates.Get", needs: reflect.TypeFor[signpace.TemplateGetter](), prepare: template, call: getTemplate},
		{name: "Templates.List", needs: reflect.TypeFor[signpace.TemplateLister](), prepare: template, call: listTemplates, noID: true},
	}, formOperations()...)
}

func send(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.checkSent(a.client.Envelopes.Send(ctx, sendParams(), opts...))
}

func quota(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	left, err := a.client.Envelopes.Quota(ctx, opts...)
	assert.False(a.t, left.Limited, "the mock has no quota unless it is given one")
	return err
}

func sendTemplate(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.checkSent(a.client.Templates.Send(ctx, a.templateParams(), opts...))
}

// checkSent checks that a successful send returned the envelope that was mailed.
func (a *account) checkSent(env *signpace.Envelope, err error) error {
	outbox := a.mock.Outbox()
	if err == nil && assert.NotEmpty(a.t, outbox) {
		a.envelope = outbox[len(outbox)-1].EnvelopeID
		a.checkEnvelope(env, signpace.StatusPending)
	}
	return err
}

func (a *account) checkEnvelope(env *signpace.Envelope, status signpace.Status) {
	assert.Equal(a.t, a.envelope, env.ID)
	assert.Equal(a.t, status, env.Status)
	if assert.Len(a.t, env.Recipients, 1) {
		assert.Equal(a.t, signer, env.Recipients[0].Email)
	}
}

func get(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	env, err := a.client.Envelopes.Get(ctx, a.envelope, opts...)
	if err == nil {
		a.checkEnvelope(env, signpace.StatusPending)
	}
	return err
}

// getWithHistory works for every vendor. Only one with a history must tell the times.
func getWithHistory(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	env, err := a.client.Envelopes.GetWithHistory(ctx, a.envelope, opts...)
	if err != nil {
		return err
	}
	a.checkEnvelope(env, signpace.StatusPending)
	if _, hasHistory := a.provider.(signpace.EnvelopeHistoryGetter); hasHistory {
		assert.NotZero(a.t, env.SentAt)
		assert.NotZero(a.t, env.Recipients[0].SentAt)
		assert.Zero(a.t, env.Recipients[0].ViewedAt)
	}
	return nil
}

func signingLink(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	mails := a.mailsTo(signer)
	link, err := a.client.Envelopes.SigningLink(ctx, a.envelope, a.recipient, opts...)
	if err == nil {
		assert.Equal(a.t, mails, a.mailsTo(signer), "asking for a link mails nobody")
		assert.True(a.t, a.signsAt(link.URL))
	}
	return err
}

func correct(revoke bool) call {
	return func(ctx context.Context, a *account, opts ...signpace.CallOption) error {
		done, err := a.client.Envelopes.Correct(ctx, a.envelope, signpace.CorrectParams{RecipientID: a.recipient, Email: rightSigner, RevokeLink: revoke}, opts...)
		if err == nil {
			assert.Equal(a.t, rightSigner, done.Recipient.Email)
			a.corrected = done
		}
		return err
	}
}

// corrections counts the invitations to the right address.
func (a *account) corrections() int {
	a.inviteIfNotTold()
	return a.mailsTo(rightSigner)
}

// inviteIfNotTold does what a user must where the vendor does not say whether a correction mails:
// it resends if nothing has arrived.
func (a *account) inviteIfNotTold() {
	if done := a.corrected; done != nil && done.Recipient.Mail == signpace.MailUnknown && done.Recipient.Status == signpace.StatusPending && a.mailsTo(done.Recipient.Email) == 0 {
		require.NoError(a.t, a.client.Envelopes.Resend(a.t.Context(), a.envelope, done.Recipient.ID))
	}
}

// getMany also asks for an unknown id, which must be left out of the result.
func getMany(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	unknown := a.envelope[:len(a.envelope)-4] + "ffff" // keeps the vendor's format
	envs, err := a.client.Envelopes.GetMany(ctx, []string{unknown, a.envelope}, opts...)
	if err == nil && assert.Len(a.t, envs, 1) {
		a.checkEnvelope(envs[0], signpace.StatusPending)
	}
	return err
}

func wait(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	env, err := a.client.Envelopes.Wait(ctx, a.envelope, opts...)
	if err == nil {
		a.checkEnvelope(env, signpace.StatusCompleted)
	}
	return err
}

func list(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	envs, err := collect(a.client.Envelopes.List(ctx, signpace.ListParams{}, opts...))
	if err == nil && assert.Len(a.t, envs, 1) {
		assert.Equal(a.t, a.envelope, envs[0].ID)
	}
	return err
}

func remind(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.client.Envelopes.Remind(ctx, a.envelope, opts...)
}

func resend(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.client.Envelopes.Resend(ctx, a.envelope, a.recipient, opts...)
}

func cancel(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.client.Envelopes.Cancel(ctx, a.envelope, opts...)
}

func cancelWithReason(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	const reason = "Sent by mistake"
	err := a.client.Envelopes.CancelWithReason(ctx, a.envelope, reason, opts...)
	if err == nil {
		messages := a.mock.Messages()
		assert.Equal(a.t, reason, messages[len(messages)-1].Text)
	}
	return err
}

func remove(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	return a.client.Envelopes.Delete(ctx, a.envelope, opts...)
}

// download checks that method writes exactly one PDF, which contains text.
func download(method func(*signpace.EnvelopeService, context.Context, string, io.Writer, ...signpace.CallOption) error, text string) call {
	return func(ctx context.Context, a *account, opts ...signpace.CallOption) error {
		var pdf bytes.Buffer
		err := method(a.client.Envelopes, ctx, a.envelope, &pdf, opts...)
		if err == nil {
			assert.Zero(a.t, bytes.LastIndex(pdf.Bytes(), []byte("%PDF-")))
			assert.Contains(a.t, pdf.String(), text)
		}
		return err
	}
}

func getTemplate(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	template, err := a.client.Templates.Get(ctx, a.template, opts...)
	if err == nil {
		assert.Equal(a.t, a.template, template.ID)
		assert.Equal(a.t, []string{slot}, template.Slots)
	}
	return err
}

func listTemplates(ctx context.Context, a *account, opts ...signpace.CallOption) error {
	templates, err := collect(a.client.Templates.List(ctx, signpace.TemplateListParams{}, opts...))
	if err == nil && assert.Len(a.t, templates, 1) {
		assert.Equal(a.t, a.template, templates[0].ID)
	}
	return err
}

func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
