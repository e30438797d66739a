package scope

import (
	"slices"
)

// Stored is a table as a store holds it. Its names are those of every version of the format.
type Stored struct {
	Buckets []StoredBucket `json:"buckets"`
	Routes  []storedRoute  `json:"routes,omitempty"`
	Suspect suspect        `json:"suspect,omitzero"`
}

// StoredBucket is a bucket as a store holds it.
type StoredBucket struct {
	Name       string  `json:"name"`
	Declared   bool    `json:"route,omitempty"`
	Preset     bool    `json:"preset,omitempty"`
	ByUser     bool    `json:"byUser,omitempty"`
	Family     string  `json:"family,omitempty"`
	Label      string  `json:"label,omitempty"`
	General    bool    `json:"general,omitempty"`
	PartedFrom string  `json:"partedFrom,omitempty"`
	ID         string  `json:"id,omitempty"`
	Witness    witness `json:"witness,omitzero"`
}

type storedRoute struct {
	Name      string   `json:"name"`
	Uses      []string `json:"uses,omitempty"`
	ByID      bool     `json:"byId,omitempty"`
	Probed    bool     `json:"probed,omitempty"`
	Silent    bool     `json:"silent,omitempty"`
	OwnHidden bool     `json:"ownHidden,omitempty"`
	LastSent  Instant  `json:"lastSent,omitempty"`
}

// Store returns t without its requests in flight, which a store keeps as leases.
func (t *Table) Store() Stored {
	s := Stored{Suspect: t.suspect}
	for _, b := range t.buckets {
		s.Buckets = append(s.Buckets, StoredBucket{
			Name: b.name, Declared: b.declared, Preset: b.preset, ByUser: b.byUser, Family: b.family, Label: b.label,
			General: b.general, PartedFrom: b.partedFrom, ID: b.id, Witness: b.witness,
		})
	}
	for _, r := range t.routes {
		s.Routes = append(s.Routes, storedRoute{
			Name: r.name, Uses: r.uses, ByID: r.byID, Probed: r.probed, Silent: r.silent, OwnHidden: r.ownHidden, LastSent: r.lastSent,
		})
	}
	return s
}

// Table is the reverse of [Table.Store]. It reports false for a value that no table could have
// written by the time latest.
func (s Stored) Table(latest Instant) (t Table, sound bool) {
	t.suspect = s.Suspect
	for _, b := range s.Buckets {
		t.buckets = append(t.buckets, &Bucket{
			name: b.Name, declared: b.Declared, preset: b.Preset, byUser: b.ByUser, family: b.Family, label: b.Label,
			general: b.General, partedFrom: b.PartedFrom, id: b.ID, witness: b.Witness,
		})
	}
	for _, r := range s.Routes {
		t.routes = append(t.routes, &route{
			name: r.Name, uses: r.Uses, byID: r.ByID, probed: r.Probed, silent: r.Silent, ownHidden: r.OwnHidden, lastSent: r.LastSent,
		})
	}
	if len(t.buckets) == 0 || len(t.buckets) > 2*mostBuckets || len(t.routes) > mostRoutes {
		return t, false
	}
	damagedBucket := func(b *Bucket) bool {
		return b.name == "" || t.Find(b.name) != b || t.partedInACircle(b) || b.witness.Rejoined < 0 || b.witness.Rejoined > mostRejoins
	}
	damagedRoute := func(r *route) bool {
		return r.lastSent < 0 || r.lastSent > latest || slices.ContainsFunc(r.uses, func(name string) bool { return t.Find(name) == nil })
	}
	key := t.buckets[0]
	return t, key.name == KeyBucket && !key.declared && key.family == "" && key.preset &&
		!slices.ContainsFunc(t.buckets, damagedBucket) && !slices.ContainsFunc(t.routes, damagedRoute)
}

// partedInACircle relies on a bucket being parted at most twice: by route, and then by id.
func (t *Table) partedInACircle(b *Bucket) bool {
	for range 3 {
		if b != nil {
			b = t.Find(b.partedFrom)
		}
	}
	return b != nil
}
