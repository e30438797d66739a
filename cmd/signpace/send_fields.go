package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

// useFields reads --fields. It fills the table's placeholders from a sheet of one row, made of --to
// and --value, so that they follow the same rules as in bulk.
func (s *sendCommand) useFields(profile signpace.Profile) error {
	table, err := readFields(s.fieldsPath, "", &s.job, profile, s.progress)
	if err != nil || table == nil {
		return err
	}
	if err := checkSignatures(s.job.Fields, len(s.row.Signers), s.conn.vendor()); err != nil {
		return err
	}
	var titles, cells []string
	for i, signer := range s.row.Signers {
		titles = append(titles, fmt.Sprint("email", i+1), fmt.Sprint("name", i+1))
		cells = append(cells, signer.Email, signer.Name)
	}
	for _, title := range slices.Sorted(maps.Keys(s.row.Values)) {
		titles, cells = append(titles, title), append(cells, s.row.Values[title])
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll([][]string{titles, cells}) // a buffer takes every write
	one, err := sheet.Read(&text, sheet.Options{Fields: table})
	if err != nil {
		return fmt.Errorf("%w (here --to and --value stand for the sheet's columns)", err)
	}
	if unused := one.Unused(); len(unused) > 0 {
		return fmt.Errorf("--value: no value in the fields table holds {%s}", unused[0])
	}
	for row, err := range one.Rows() {
		if problem, ok := errors.AsType[*sheet.Problem](err); ok {
			return errors.New(problem.Text)
		}
		s.row.Values = row.Values
	}
	return nil
}
