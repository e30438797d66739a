package sendonce_test

import (
	"time"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

const day = 24 * time.Hour

// protection is what prevents a second mail at a vendor.
type protection int

const (
	byKeys   protection = iota // the vendor's idempotency keys
	byDrafts                   // the vendor's drafts and its search
	byClaims                   // nothing but a claim in the store
)

// mock is a fake vendor, with what the docs say about the real one.
type mock struct {
	name       signpacetest.Vendor
	protection protection
	settle     time.Duration // the provider's default settle time
	// mailingRequest is the Match for the request that invites the signers, and requestsPerSend is the
	// most that a keyed send may make.
	mailingRequest  string
	requestsPerSend int
	// requestsForValues is what a send from a template adds, to learn that no value is dropped.
	requestsForValues int
	// locksCorrections says that the envelope itself can show that a correction is under way.
	locksCorrections bool
	// silentCorrections says that the vendor does not invite a corrected address.
	silentCorrections bool
}

func mocks() []mock {
	letssign := mock{protection: byKeys, settle: time.Minute, mailingRequest: "POST /v1/", requestsPerSend: 1}
	documenso := mock{protection: byDrafts, settle: 10 * time.Second, mailingRequest: "POST /envelope/distribute", requestsPerSend: 4, locksCorrections: true}
	docusign := mock{protection: byDrafts, settle: 30 * time.Second, mailingRequest: "PUT /envelopes/", requestsPerSend: 3, requestsForValues: 1}
	dropbox := mock{protection: byClaims, settle: time.Minute, mailingRequest: "POST /signature_request/send", requestsPerSend: 2, requestsForValues: 1}
	silentDropbox := dropbox
	silentDropbox.silentCorrections = true
	return []mock{
		letssign.named(signpacetest.LetsSign),
		documenso.named(signpacetest.Documenso),
		documenso.named(signpacetest.DocumensoLegacy),
		docusign.named(signpacetest.Docusign),
		docusign.named(signpacetest.DocusignAlternate),
		dropbox.named(signpacetest.DropboxSign),
		silentDropbox.named(signpacetest.DropboxSignAlternate),
	}
}

func (m mock) named(name signpacetest.Vendor) mock {
	m.name = name
	return m
}

func (m mock) isDocusign() bool {
	return m.name == signpacetest.Docusign || m.name == signpacetest.DocusignAlternate
}

// offer is a send of one small file to one or two addresses.
func (m mock) offer(addresses ...string) signpace.SendParams {
	params := signpace.SendParams{Files: []signpace.File{signpacetest.PDF("Offer")}}
	for i, address := range addresses {
		signer := signpace.Signer{Email: address, Name: "Signer"}
		if m.protection == byClaims { // Dropbox Sign corrects only an envelope that has fields
			signer.Fields = []signpace.Field{{Page: 1, X: 10, Y: float64(10 + 20*i), Width: 20, Height: 5, PageWidth: 595, PageHeight: 842}}
		}
		params.Signers = append(params.Signers, signer)
	}
	return params
}

// offerSlots returns the slots of a template for one or two signers.
func offerSlots(signers int) []string { return []string{"candidate", "manager"}[:signers] }

// offerFrom is a send to the addresses from a template that has offerSlots.
func offerFrom(templateID string, addresses ...string) signpace.TemplateSendParams {
	params := signpace.TemplateSendParams{TemplateID: templateID}
	for i, slot := range offerSlots(len(addresses)) {
		params.Recipients = append(params.Recipients, signpace.TemplateRecipient{Slot: slot, Email: addresses[i], Name: "Signer"})
	}
	return params
}
