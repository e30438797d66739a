package docusign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/internal/wire"
)

func checkPerson(prefix, email, name string) error {
	return cmp.Or(wire.CheckLength(prefix+"Email", email, maxName), wire.CheckLength(prefix+"Name", name, maxName))
}

// person supplies the name that Docusign requires, if the caller gave none.
func person(email, name string) wire.Object {
	return wire.Object{"email": email, "name": wire.Or(strings.TrimSpace(name), email)}
}

// roster builds the lists of recipients of an envelope or a template.
type roster struct {
	lists    wire.Object
	names    tabNames
	count    int // of the recipients so far
	turn     int // the routing order of the latest who is not a CC
	lastTurn int
}

// newRoster takes the number of recipients who are not CCs.
func newRoster(sequential bool, awaited int) *roster {
	r := &roster{lists: wire.Object{}, names: tabNames{}, lastTurn: 1}
	if sequential {
		r.lastTurn = awaited
	}
	return r
}

// define returns the next recipient's id, routing order and tabs. A CC comes after everyone else.
func (r *roster) define(role signpace.Role, fields []signpace.Field, prefix string) (wire.Object, error) {
	r.count++
	order := r.lastTurn + 1
	if role != signpace.RoleCC {
		r.turn = min(r.turn+1, r.lastTurn)
		order = r.turn
	}
	defined := wire.Object{"recipientId": strconv.Itoa(r.count), "routingOrder": strconv.Itoa(order)}
	tabs, err := defineTabs(role, fields, r.names, prefix)
	if len(tabs) > 0 {
		defined["tabs"] = tabs
	}
	return defined, err
}

func (r *roster) add(role signpace.Role, defined wire.Object) {
	list := signersList
	switch role {
	case signpace.RoleCC:
		list = copiesList
	case signpace.RoleViewer:
		list = "certifiedDeliveries"
	}
	addTab(r.lists, list, defined)
}

// defineRecipients takes the id of the phone workflow, for the signers who need a second factor.
func defineRecipients(p signpace.SendParams, workflowID string) (wire.Object, error) {
	if n := len(p.Signers) + len(p.CC); n > maxRecipients {
		return nil, wire.Invalid("Signers", "Docusign takes %d recipients at most, CC included, not %d", maxRecipients, n)
	}
	awaited := slices.DeleteFunc(slices.Clone(p.Signers), func(s signpace.Signer) bool { return s.Role == signpace.RoleCC })
	all := newRoster(p.Sequential, len(awaited))
	for i, s := range p.Signers {
		field := fmt.Sprintf("Signers[%d].", i)
		r, err := all.define(s.Role, s.Fields, field)
		err = cmp.Or(err, checkPerson(field, s.Email, s.Name), checkProtection(field, s.Protection), wire.Reserved(field+"Extra", s.Extra, "email", "recipientId"))
		if err != nil {
			return nil, err
		}
		maps.Copy(r, person(s.Email, s.Name))
		if p.InApp && s.Role != signpace.RoleCC {
			r["clientUserId"] = wire.Default(r["recipientId"])
		}
		wire.Set(r, "accessCode", string(s.Protection.AccessCode))
		if s.Protection.SecondFactor {
			r["identityVerification"] = phoneCheck(workflowID, s.Protection.Phone)
		}
		if !p.Sequential {
			r["routingOrder"] = wire.Default(r["routingOrder"])
		}
		r, err = wire.Extend(field+"Extra", r, s.Extra, "tabLabel", "groupName", "groupLabel")
		if err != nil {
			return nil, err
		}
		all.add(s.Role, r)
	}
	for i, email := range p.CC {
		r, err := all.define(signpace.RoleCC, nil, "")
		err = cmp.Or(err, wire.CheckLength(fmt.Sprintf("CC[%d]", i), email, maxName))
		if err != nil {
			return nil, err
		}
		maps.Copy(r, person(email, ""))
		all.add(signpace.RoleCC, r)
	}
	return all.lists, nil
}

func defineSlots(p signpace.TemplateCreateParams) (wire.Object, error) {
	if len(p.Slots) > maxRecipients {
		return nil, wire.Invalid("Slots", "Docusign takes %d recipients at most, not %d", maxRecipients, len(p.Slots))
	}
	awaited := slices.DeleteFunc(slices.Clone(p.Slots), func(s signpace.Slot) bool { return s.Role == signpace.RoleCC })
	all := newRoster(p.Sequential, len(awaited))
	for i, s := range p.Slots {
		field := fmt.Sprintf("Slots[%d].", i)
		r, err := all.define(s.Role, s.Fields, field)
		err = cmp.Or(err, wire.CheckLength(field+"Name", s.Name, maxName))
		if err != nil {
			return nil, err
		}
		r["roleName"] = s.Name
		all.add(s.Role, r)
	}
	return all.lists, nil
}
