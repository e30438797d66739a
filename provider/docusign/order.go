package docusign

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

// inTurn reports whether each recipient but the CCs has a routing order of their own.
func (all recipients) inTurn() bool {
	taken := map[int]bool{}
	for _, r := range all {
		if r.list == copiesList {
			continue
		}
		if taken[r.order()] {
			return false
		}
		taken[r.order()] = true
	}
	return true
}

// putInTurn gives each recipient of a draft a routing order of their own. It keeps the template's order.
// Those who share a place in it go as people has them, and then whomever else the template names.
// It is safe to call again.
func putInTurn(ctx context.Context, call *signpace.Call, draft *envelope, people []signpace.TemplateRecipient) error {
	if draft.Recipients.inTurn() {
		return nil
	}
	place := func(r recipient) int {
		at := slices.IndexFunc(people, func(p signpace.TemplateRecipient) bool { return p.Slot == r.slot() })
		switch {
		case r.list == copiesList:
			return len(people) + 1
		case at < 0:
			return len(people)
		}
		return at
	}
	ordered := slices.Clone(draft.Recipients)
	slices.SortStableFunc(ordered, func(a, b recipient) int {
		return cmp.Or(cmp.Compare(a.order(), b.order()), cmp.Compare(place(a), place(b)))
	})
	lists := wire.Object{}
	for i := range ordered {
		r := &ordered[i]
		r.RoutingOrder = strconv.Itoa(i + 1)
		addTab(lists, r.list, wire.Object{"recipientId": r.ID, "routingOrder": r.RoutingOrder})
	}
	if err := put(ctx, call, envelopePath(draft.ID)+"/recipients", lists); err != nil {
		return err
	}
	// A template can lock its recipients, and it is not known whether Docusign then reports an error.
	var stored recipients
	if err := call.Do(ctx, signpace.Request{Path: tabsPath(draft.ID)}, &stored); err != nil {
		return err
	}
	if len(stored) != len(ordered) || !stored.inTurn() {
		return wire.Invalid("Sequential", "Docusign kept the template's signing order; set the order in the template")
	}
	draft.Recipients = stored
	return nil
}
