package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/cmd/signpace/internal/sheet"
)

func TestAFieldsTableReadsTheSameHoweverItIsSaved(t *testing.T) {
	want := signpace.Field{Type: signpace.FieldText, Label: "Prénom", Value: "x", ReadOnly: true, Page: 2, X: 10.5, Y: 80, Width: 30, Height: 5}
	number := func(style, value string) string { return `<c s="` + style + `"><v>` + value + `</v></c>` }
	for name, c := range map[string]struct{ file, encoding string }{
		"plain":              {file: "signer,type,label,page,x,y,width,height,value\n1,text,Prénom,2,10.5,80,30,5,x\n"},
		"European":           {file: "Fields\r\n\r\nValue;LABEL;Page;X;Y;Width;Height;Notes\r\nx;Pr\xe9nom;2,0;10,5 %;80%;3E+01;5,00;any\r\n", encoding: "windows-1252"},
		"UTF-8 all the same": {file: "label,page,x,y,width,height,value\nPrénom,2,\"10,5\",80,30,5,x\n", encoding: "windows-1252"},
		"percent cells": {file: book{code: "0.0%", sheets: []string{texts("email"), texts("label", "value", "page", "x", "y", "width", "height") +
			"<row>" + text("Prénom") + text("x") + number("0", "2") + number("1", "0.105") + number("1", "0.8") + number("0", "30") + number("3", "5") + "</row>"}}.String()},
	} {
		table, err := sheet.ReadFields(strings.NewReader(c.file), c.encoding)
		require.NoError(t, err, name)
		require.Len(t, table.List(), 1, name)
		assert.Equal(t, want, table.List()[0].Field, name)
	}
}

func TestAFieldThatMayBeMisreadIsRefusedByLine(t *testing.T) {
	const titles = "signer,type,page,x,y,width,height,options,value\n"
	for file, want := range map[string]string{
		titles + "1,text,1,10,5,80,30,5,,":                         "line 2: it has more cells than the header",
		titles + "1,text,1,0.1,0.8,0.3,0.05,,":                     "line 2: a field of 0.3% by 0.05% of the page is too small",
		titles + "1,text,1,72,600,30,5,,":                          `line 2: y is "600", and must be a percentage`,
		titles + "1,text,1,80,10,30,5,,":                           "line 2: the field runs off the page",
		titles + "1,text,1,,10,30,5,,":                             `line 2: x is ""`,
		titles + "1,text,1,9,9,30,5,,\n,text,1,9,19,30,5,,":        `line 3: signer is ""`,
		titles + "1,text,1,9,9,30,5,,\n2,text,1,9,9,30,5,,":        "line 3: line 2 has a field in the same place",
		titles + "1,sign,1,9,9,30,5,,":                             `line 2: the type "sign" is not one of`,
		titles + "1,signature,1,9,9,30,5,,x":                       "line 2: a signature field takes no value",
		titles + `1,dropdown,1,9,9,30,5,"A, B",`:                   "put | between them",
		titles + "1,date,1,9,9,30,5,,01/02/2027":                   `line 2: "01/02/2027" is not a date in the form YYYY-MM-DD`,
		titles + "1,text,1,9,9,30,5,,{Salary":                      "line 2: the value",
		titles + "1,text,1,9,9,30,5,,\"a\n2,text,1,9,19,30,5,,b\"": `line 2: the cell under "value" runs on over other rows`,
		"type,label,anchor,value\ncheckbox,No,Here,{car}":          `line 2: a value is ambiguous for a box with the label "No"`,
		"anchor,vaule\nHere,x":                                     `line 1: the column "vaule" is not one of`,
		"anchor,page\nHere,1":                                      "line 2: give an anchor, or a page with x and y, but not both",
		"email,name\na@example.test,A":                             "no line has the titles of a fields table",
	} {
		_, err := sheet.ReadFields(strings.NewReader(file), "")
		require.ErrorContains(t, err, want, file)
	}
}

func TestEachRowFillsTheTablesValues(t *testing.T) {
	table, err := sheet.ReadFields(strings.NewReader("signer,type,label,anchor,options,value\n"+
		"1,text,Who,A,,Dear {name}\n2,text,Who,B,,{name2}\n1,date,Start,C,,{start}\n1,checkbox,Car,D,,{car}\n1,checkbox,Kit,E,Phone|Laptop,Phone; Laptop\n"), "")
	require.NoError(t, err)
	options := sheet.Options{Fields: table}
	values := func(row bulk.Row) (all []string) {
		for _, f := range table.List() {
			all = append(all, f.ValueFor(row))
		}
		return all
	}
	const titles = "email,name,email2,name2,start,car\n"
	for file, want := range map[string][]string{
		titles + "a@example.test,{A},b@example.test,B,2027-02-01,Yes": {"Dear {A}", "B", "2027-02-01", "Car", "Phone\nLaptop"},
		book{sheets: []string{texts("email", "name", "email2", "name2", "start", "car") + "<row>" + text("a@example.test") + text("A") +
			text("b@example.test") + text("B") + `<c s="1"><v>46419</v></c></row>`}, code: "d/m/yy"}.String(): {"Dear A", "B", "2027-02-01", "", "Phone\nLaptop"},
	} {
		rows, err := readWith(file, options)
		require.NoError(t, err)
		assert.Equal(t, want, values(rows[0]))
	}
	for file, want := range map[string]string{
		titles + "a@example.test,,b@example.test,B,2027-02-01,":       `line 2: the cell under "name" is empty, and line 2 of the fields table`,
		titles + "a@example.test,A,b@example.test,B,1/2/2027,":        `line 2: "1/2/2027" is not a date`,
		titles + "a@example.test,A,b@example.test,B,2027-02-01,maybe": `line 2: "maybe" neither ticks the box`,
		titles + ",,b@example.test,B,2027-02-01,":                     "line 2: signer 1 is empty",
		"email,name,email2,name2,car\na@example.test":                 `line 4 of the fields table: no column has the title "start"`,
	} {
		_, err := readWith(file, options)
		require.ErrorContains(t, err, want, file)
	}
}
