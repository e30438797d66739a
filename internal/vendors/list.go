package vendors

import (
	"github.com/signpace/signpace/internal/mockserver"
	dailyquotamock "github.com/signpace/signpace/internal/mockserver/dailyquota"
	documensomock "github.com/signpace/signpace/internal/mockserver/documenso"
	docusignmock "github.com/signpace/signpace/internal/mockserver/docusign"
	dropboxsignmock "github.com/signpace/signpace/internal/mockserver/dropboxsign"
	letssignmock "github.com/signpace/signpace/internal/mockserver/letssign"
	signkoimock "github.com/signpace/signpace/internal/mockserver/signkoi"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
)

// All returns a new list of every vendor. To add a vendor, add an entry here.
func All() List {
	return List{
		{
			Name:               "letssign",
			Provider:           letssign.New(),
			Mocks:              []mockserver.Model{letssignmock.Model()},
			ProbePath:          "/v1/me",
			RequestsPerFileRow: 1, RequestsPerTemplateRow: 1,
			DefaultSignature: "at their marker in the PDF, such as [[ls:signature:signer]], or on an added page if the PDF has no markers",
			Quota:            QuotaOfEnvelopes,
		},
		{
			Name:               "documenso",
			Provider:           documenso.New(),
			Mocks:              []mockserver.Model{documensomock.Model(), documensomock.LegacyModel()},
			ProbePath:          "/envelope?perPage=1",
			ProbeBeforePlan:    true, // newer servers allow ten times the profile's limit
			RequestsPerFileRow: 4, RequestsPerTemplateRow: 4,
			DefaultSignature: "at their tag in the PDF, such as {{SIGNATURE, r1}}, or else at the foot of page 1, over any text there",
			AddsSignature:    true,
			Quota:            QuotaOfEnvelopes,
		},
		{
			Name:               "docusign",
			Provider:           docusign.New(),
			OAuthServer:        docusign.OAuthServer,
			Mocks:              []mockserver.Model{docusignmock.Model(), docusignmock.AlternateModel()},
			ProbePath:          "/templates?count=1",
			ProbeBeforePlan:    true, // the account's other apps may have used much of the hour
			RequestsPerFileRow: 3, RequestsPerTemplateRow: 4,
			DefaultSignature: "wherever they choose to put their signature",
			Quota:            QuotaOfEnvelopes,

			CorrectionMayKeepLink: true,
		},
		{
			Name:               "dropboxsign",
			Provider:           dropboxsign.New(),
			ForMock:            dropboxsign.New(dropboxsign.WithClientID("mock-client-id")),
			InTestMode:         dropboxsign.New(dropboxsign.WithTestMode()),
			OAuthServer:        dropboxsign.OAuthServer,
			Mocks:              []mockserver.Model{dropboxsignmock.Model(), dropboxsignmock.AlternateModel()},
			ProbePath:          "/account",
			RequestsPerFileRow: 2, RequestsPerTemplateRow: 3,
			DefaultSignature: "at their tag in the PDF, such as [sig|req|signer1], or on an added page if the PDF has no tags",
			Quota:            QuotaOfEnvelopes,

			CorrectionMayNotMail:  true,
			CorrectionMayKeepLink: true,
		},
		{
			Name:      "signkoi",
			Provider:  signkoi.New(),
			Mocks:     []mockserver.Model{signkoimock.Model()},
			ProbePath: "/v1",
		},
		{
			Name:      "dailyquota",
			Provider:  dailyquota.New(),
			Mocks:     []mockserver.Model{dailyquotamock.Model()},
			ProbePath: "/v1/envelopes",
			Quota:     QuotaOfCalls,
		},
	}
}
