package documenso

import (
	"cmp"
	"context"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/text/address"
	"github.com/signpace/signpace/provider/internal/wire"
)

// putInTurn makes a draft from a parallel template invite people in turn, and after them whomever else
// the template names. The request that uses a template can't change its order. It is safe to call again.
func putInTurn(ctx context.Context, call *signpace.Call, draft *envelope, people []signpace.TemplateRecipient) error {
	place := func(r recipient) int {
		at := slices.IndexFunc(people, func(p signpace.TemplateRecipient) bool { return address.Same(p.Email, r.Email) })
		if at < 0 {
			return len(people)
		}
		return at
	}
	awaited := slices.DeleteFunc(slices.Clone(draft.Recipients), func(r recipient) bool { return r.Role == "CC" })
	slices.SortFunc(awaited, func(a, b recipient) int { return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.ID, b.ID)) })
	var changes []wire.Object
	for i, r := range awaited {
		changes = append(changes, wire.Object{"id": r.ID, "signingOrder": i + 1})
	}
	if err := post(ctx, call, "recipient/update-many", wire.Object{"envelopeId": draft.ID, "data": changes}, nil); err != nil {
		return err
	}
	return post(ctx, call, "update", wire.Object{"envelopeId": draft.ID, "meta": wire.Object{"signingOrder": sequential}}, nil)
}
