package bulk

import (
	"cmp"
	"slices"

	"github.com/signpace/signpace/internal/text/address"
)

// WaitingFor returns the people whose turn it is, if the last operation found the row's envelope waiting.
func (r *TrackedRow) WaitingFor() []Signer {
	var people []Signer
	for _, p := range r.recipients {
		if r.State != StateWaiting || !p.hasTurn() {
			continue
		}
		person := signerOf(p.Signer)
		for _, s := range r.Signers {
			if person.Name == "" && address.Same(s.Email, person.Email) { // not every vendor reports names
				person.Name = s.Name
			}
		}
		people = append(people, person)
	}
	return people
}

// Awaited is a person whose turn it is on some of a job's rows.
type Awaited struct {
	Email, Name string
	Rows        int
}

// WaitingFor returns everyone whose turn it is, as the last operation found it. Those who hold up the most rows come first.
func (t *Tracker) WaitingFor() []Awaited {
	var people []Awaited
	position := map[string]int{}
	for _, row := range t.Rows {
		var counted []string // one person may have two places on a row
		for _, s := range row.WaitingFor() {
			email := address.Fold(s.Email)
			if slices.Contains(counted, email) {
				continue
			}
			counted = append(counted, email)
			if _, known := position[email]; !known {
				position[email] = len(people)
				people = append(people, Awaited{Email: s.Email, Name: s.Name})
			}
			people[position[email]].Rows++
		}
	}
	slices.SortStableFunc(people, func(a, b Awaited) int { return cmp.Compare(b.Rows, a.Rows) })
	return people
}
