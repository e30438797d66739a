package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/signpace/signpace/bulk"
)

// statusLine is a row of the report, in CSV and in JSON. Scripts rely on its names.
type statusLine struct {
	Line        int          `json:"line,omitempty"`
	ID          string       `json:"id"`
	Email       string       `json:"email"`
	Name        string       `json:"name"`
	Status      bulk.State   `json:"status"`
	Envelope    string       `json:"envelope"`
	SentAt      string       `json:"sent_at,omitempty"`
	CompletedAt string       `json:"completed_at,omitempty"`
	RemindedAt  string       `json:"reminded_at,omitempty"`
	Problem     bulk.Problem `json:"problem,omitempty"`
	Reason      string       `json:"reason,omitempty"`
	WaitingFor  []string     `json:"waiting_for,omitempty"` // addresses
	Changed     []string     `json:"changed,omitempty"`     // labels
}

// listSeparator joins several people or labels in one cell.
const listSeparator = " | "

func (l statusLine) lineText() string {
	if l.Line == 0 {
		return ""
	}
	return strconv.Itoa(l.Line)
}

func statusLineOf(row *bulk.TrackedRow) statusLine {
	stamp := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	line := statusLine{
		Line: row.Line, ID: row.ID, Email: row.Emails(), Name: row.Names(), Status: row.State, Envelope: row.EnvelopeID,
		SentAt: stamp(row.SentAt), CompletedAt: stamp(row.CompletedAt), RemindedAt: stamp(row.RemindedAt()),
		Problem: row.Problem, Reason: row.Reason, Changed: row.Changed(),
	}
	for _, s := range row.WaitingFor() {
		line.WaitingFor = append(line.WaitingFor, s.Email)
	}
	if row.Err != nil {
		line.Reason = rowError(row.Err)
	}
	return line
}

func writeStatusCSV(path string, rows []*bulk.TrackedRow) error {
	header := []string{"line", "id", "email", "name", "status", "envelope", "sent_at", "completed_at", "reminded_at", "problem", "reason", "waiting_for", "changed"}
	return writeCSV(path, header, func(yield func([]string, error) bool) {
		for _, row := range rows {
			l := statusLineOf(row)
			cells := []string{
				l.lineText(), l.ID, l.Email, l.Name, string(l.Status), l.Envelope, l.SentAt, l.CompletedAt, l.RemindedAt, string(l.Problem), l.Reason,
				strings.Join(l.WaitingFor, listSeparator), strings.Join(l.Changed, listSeparator),
			}
			if !yield(cells, nil) {
				return
			}
		}
	})
}

func writeStatusJSON(out io.Writer, job *bulk.Tracker, counts map[bulk.State]int) error {
	lines := make([]statusLine, len(job.Rows))
	for i, row := range job.Rows {
		lines[i] = statusLineOf(row)
	}
	type awaited struct {
		Email string `json:"email"`
		Name  string `json:"name"`
		Rows  int    `json:"rows"`
	}
	people := []awaited{}
	for _, person := range job.WaitingFor() {
		people = append(people, awaited(person))
	}
	encoded, err := json.Marshal(struct {
		Total      int                `json:"total"`
		Unfinished bool               `json:"unfinished"`
		Untried    int                `json:"untried"`
		WaitingFor []awaited          `json:"waiting_for"`
		Counts     map[bulk.State]int `json:"counts"`
		Rows       []statusLine       `json:"rows"`
	}{len(lines) + job.Untried(), job.Unfinished(), job.Untried(), people, counts, lines})
	if err != nil {
		return err
	}
	// JSON allows some characters that act on a terminal. Escaped, they decode to the same text.
	var text strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(out, text.String())
	return err
}
