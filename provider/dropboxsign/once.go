package dropboxsign

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/once"
	"github.com/signpace/signpace/provider/internal/wire"
)

// newestPageSize is the most sends that the high tier allows in one minute: a full budget and its refill.
const newestPageSize = "50"

// markedExtra returns the caller's Extra, with the metadata by which the envelope is found again.
func markedExtra(call *signpace.Call, in signpace.Invitation) (wire.Object, error) {
	metadata, err := callersMetadata(in.Extra)
	if err != nil {
		return nil, err
	}
	key, _ := call.ClaimIdempotencyKey()
	maps.Copy(metadata, mark{fingerprint: call.Fingerprint(), key: key, reference: in.Reference, inApp: in.InApp}.entries())
	extra := wire.Object{}
	maps.Copy(extra, in.Extra)
	extra["metadata"] = metadata
	return extra, nil
}

// withForm returns a copy of what markedExtra gave, with the envelope's form in its metadata.
func withForm(extra wire.Object, f form) (wire.Object, error) {
	metadata, _ := extra["metadata"].(wire.Object)
	extra, metadata = maps.Clone(extra), maps.Clone(metadata)
	extra["metadata"] = metadata
	return extra, f.withoutFixedValues().addTo(metadata)
}

// sendOnce calls send at most once for the call's key.
func (p *provider) sendOnce(ctx context.Context, call *signpace.Call, send func(context.Context) (*signpace.Envelope, error)) (*signpace.Envelope, error) {
	key, _ := call.ClaimIdempotencyKey()
	f := finder{call: call, key: key, testMode: p.testMode}
	return once.SendDirect(ctx, call, once.Direct{
		Settle: p.settle, SentBefore: f.sentBefore, Look: f.look, Get: f.get,
		Account: func(ctx context.Context) (string, error) { return p.accountName(ctx, call) },
		Send:    send,
	})
}

// accountName asks the vendor once for each API key, since an account has up to four.
func (p *provider) accountName(ctx context.Context, call *signpace.Call) (string, error) {
	defer p.accountReads.Join(ctx, call, "")()
	if name, found := p.accountNames.Get(call, ""); found {
		return name, nil
	}
	var reply struct {
		Account struct {
			ID string `json:"account_id"`
		} `json:"account"`
	}
	if err := call.Do(ctx, signpace.Request{Path: "/account"}, &reply); err != nil {
		return "", err
	}
	if reply.Account.ID == "" {
		return "", &signpace.Error{Message: "the reply has no account id; check the base URL"}
	}
	name := call.BaseURL() + " " + reply.Account.ID
	p.accountNames.Put(call, "", name)
	return name, nil
}

// finder finds the envelope that an earlier request made for the call's key.
type finder struct {
	call     *signpace.Call
	key      string
	testMode bool
}

func (f finder) sentBefore(ctx context.Context) (bool, error) {
	page, err := listRequests(ctx, f.call, url.Values{"page_size": {newestPageSize}}, 1)
	return slices.ContainsFunc(page.Requests, func(item json.RawMessage) bool { return bytes.Contains(item, []byte(hashName)) }), err
}

func (f finder) look(ctx context.Context, inDoubt bool) (*signpace.Envelope, error) {
	found, err := f.withKey(ctx, url.Values{"query": {hashOf(f.key) + " AND " + sentByUs}})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 && inDoubt {
		newest, err := f.withKey(ctx, url.Values{"page_size": {newestPageSize}})
		// This page also has what other accounts sent to ours, and their keys are no conflict.
		return f.match(newest), err
	}
	env := f.match(found)
	if env == nil && len(found) > 0 {
		return nil, f.conflict(found[0].Value)
	}
	return env, nil
}

// withKey returns the envelopes on the list's first page that have exactly this key.
func (f finder) withKey(ctx context.Context, filter url.Values) ([]wire.Kept[signatureRequest], error) {
	page, err := listRequests(ctx, f.call, filter, 1)
	var found []wire.Kept[signatureRequest]
	hash := []byte(hashOf(f.key))
	for _, item := range page.Requests {
		if !bytes.Contains(item, hash) {
			continue
		}
		if sr := decodeRequest(item); readMark(sr.Value.Metadata).key == f.key {
			found = append(found, sr)
		}
	}
	return found, err
}

// match returns the oldest of the envelopes that has the call's content, or nil.
func (f finder) match(newestFirst []wire.Kept[signatureRequest]) *signpace.Envelope {
	for _, sr := range slices.Backward(newestFirst) {
		if f.conflict(sr.Value) == nil {
			return toEnvelope(sr)
		}
	}
	return nil
}

// conflict says why an envelope that has the call's key is not the one that the call would send.
func (f finder) conflict(sr signatureRequest) error {
	e := &signpace.Error{Kind: signpace.ErrIdempotencyConflict, EnvelopeID: sr.ID}
	switch m := readMark(sr.Metadata); {
	case m.version != markVersion:
		e.Message = "the key's envelope has metadata that this release can't read; upgrade signpace"
	case sr.TestMode != f.testMode:
		e.Message = "one of the two sends is in test mode, and the other is not"
	case m.fingerprint == f.call.Fingerprint():
		return nil
	}
	return e
}

// get reads the envelope that the claim names. The claim does not record test mode, and a test
// must not pass for a binding envelope.
func (f finder) get(ctx context.Context, id string) (*signpace.Envelope, error) {
	reply, err := get(ctx, f.call, id)
	switch {
	case isDeleted(err):
		return cancelled(id), nil
	case err != nil:
		return nil, err
	case reply.Request.Value.TestMode != f.testMode:
		return nil, f.conflict(reply.Request.Value)
	}
	return reply.envelope(), nil
}
