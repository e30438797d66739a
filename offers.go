package signpace

// Offers says what a vendor can do. Read it from [Client.Profile]. A call or a parameter that the
// vendor does not offer fails with [errors.ErrUnsupported] before any request.
type Offers struct {
	// The optional parameters of a send. A provider sets those that it honours, and never sees a send
	// with any other, so it can't ignore one that it does not know.
	InApp, ReturnURL, Reference bool
	Reminders                   bool // RemindEveryDays
	Word                        bool // a [File] in Word's .docx or .doc format, which the vendor converts
	Forms                       bool // a [Field]'s Label, Value, ReadOnly, Optional and Options, and number fields
	TemplateOrder               bool // [TemplateSendParams.Sequential]
	Approvers, Viewers, NamedCC bool // each [Role]
	// The parts of a [Protection]. A vendor has at most one way to send a second factor.
	AccessCode, CodeBySMS, CodeByMail bool

	// ChangedSince is [ListParams.ChangedSince].
	ChangedSince bool

	// RevokeLink is [CorrectParams.RevokeLink]. A provider sets it if it is certain to end the old link.
	RevokeLink bool

	// The calls of [EnvelopeService]. The client sets these, from the interfaces that the provider
	// implements. Get covers GetMany and Wait, and each download covers saving it.
	Send, Get, List, SigningLink, Correct    bool
	Remind, Resend, Cancel, CancelWithReason bool
	Delete, Download, DownloadAuditTrail     bool
	Quota, Values                            bool

	// The calls of [TemplateService], and [VerifyWebhook]. The client sets these too.
	SendTemplate, GetTemplate, ListTemplates bool
	CreateTemplate, DeleteTemplate           bool
	Webhooks                                 bool
}

// withCallsOf returns o with the calls that provider implements.
func (o Offers) withCallsOf(provider Provider) Offers {
	_, o.Send = provider.(EnvelopeSender)
	_, o.Get = provider.(EnvelopeGetter)
	_, o.List = provider.(EnvelopeLister)
	_, o.SigningLink = provider.(SigningLinkGetter)
	_, o.Correct = provider.(RecipientCorrector)
	_, o.Remind = provider.(EnvelopeReminder)
	_, o.Resend = provider.(EnvelopeResender)
	_, o.Cancel = provider.(EnvelopeCanceller)
	_, o.CancelWithReason = provider.(EnvelopeReasonCanceller)
	_, o.Delete = provider.(EnvelopeDeleter)
	_, o.Download = provider.(EnvelopeDownloader)
	_, o.DownloadAuditTrail = provider.(AuditTrailDownloader)
	_, o.Quota = provider.(QuotaGetter)
	_, o.Values = provider.(ValuesGetter)
	_, o.CreateTemplate = provider.(TemplateCreator)
	_, o.DeleteTemplate = provider.(TemplateDeleter)
	_, o.SendTemplate = provider.(TemplateSender)
	_, o.GetTemplate = provider.(TemplateGetter)
	_, o.ListTemplates = provider.(TemplateLister)
	_, o.Webhooks = provider.(WebhookVerifier)
	return o
}
