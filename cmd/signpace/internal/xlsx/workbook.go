// Package xlsx streams the rows of a workbook, with each cell as a spreadsheet shows it.
//
// Package numfmt applies the number formats. This package reads the XML itself, because excelize's row
// iterator ends without an error at damaged XML, does not tell a date or an error from text, and
// unpacks each sheet whole, into memory or a temporary file.
package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"strings"
)

// The limits of a workbook, well above real use.
const (
	MaxUnpacked = 256 << 20 // bytes, in all of its parts
	MaxSheets   = 1000
	MaxColumns  = 1000

	maxElement = 1 << 20  // bytes of XML in one row or one shared string
	maxIndex   = 16 << 20 // bytes of XML in a part that is read whole, such as the styles
	maxStrings = 5_000_000
)

const (
	zipMark      = "PK\x03\x04"
	compoundMark = "\xd0\xcf\x11\xe0" // begins an .xls file, and any encrypted workbook
	saveAs       = `save it as .xlsx or as "CSV UTF-8"`
)

// Is reports whether data begins as a workbook does. That includes the kinds that [Open] refuses.
func Is(data []byte) bool {
	return bytes.HasPrefix(data, []byte(zipMark)) || bytes.HasPrefix(data, []byte(compoundMark))
}

// Workbook is an open .xlsx file. It is not safe for concurrent use.
type Workbook struct {
	Sheets []*Sheet

	parts   map[string]*zip.File // by lower-case name
	strings []string
	formats *formats
	former  *formerFormats // nil unless the caller wants former readings
	stale   bool           // the file asks for its formulas to be calculated when it is opened
}

// Sheet is one of a workbook's worksheets.
type Sheet struct {
	Name   string
	Hidden bool

	// These are complete once [Sheet.Rows] has reached the end.
	Merged  []Range
	Columns []Column // from 0; there are MaxColumns

	book *Workbook
	part string
}

// Open reads all but the rows.
func Open(data []byte) (*Workbook, error) {
	if bytes.HasPrefix(data, []byte(compoundMark)) {
		if bytes.Contains(data, []byte("E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00P\x00a\x00c\x00k")) {
			return nil, errors.New("the workbook is protected by a password; save a copy without one")
		}
		return nil, errors.New("this is an .xls workbook or another old Office file; " + saveAs)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, damaged(err)
	}
	w := &Workbook{parts: map[string]*zip.File{}}
	room := uint64(MaxUnpacked)
	for _, file := range archive.File {
		// Package zip fails a part that turns out larger than it declares.
		if file.UncompressedSize64 > room {
			return nil, fmt.Errorf("the workbook unpacks to more than the limit of %d MiB; copy the rows to a new one, or save them as CSV", MaxUnpacked>>20)
		}
		room -= file.UncompressedSize64
		if file.Flags&1 != 0 {
			return nil, errors.New("the file is protected by a password; save a copy without one")
		}
		w.parts[strings.ToLower(strings.ReplaceAll(file.Name, `\`, "/"))] = file
	}
	switch {
	case w.parts["mimetype"] != nil:
		return nil, errors.New("this is an OpenDocument file (.ods); " + saveAs)
	case w.parts["xl/workbook.bin"] != nil:
		return nil, errors.New("this is a binary workbook (.xlsb); " + saveAs)
	case w.parts["_rels/.rels"] == nil:
		return nil, errors.New("this is a zip archive and not a workbook; unpack it, or " + saveAs)
	}
	if err := w.load(); err != nil {
		return nil, err
	}
	return w, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the .xlsx workbook is damaged or cut short (%w); save it again", cause)
}

func (w *Workbook) load() error {
	top, err := w.links("")
	if err != nil {
		return err
	}
	main := top.partOfKind("officeDocument")
	var index struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(main, &index); err != nil {
		return err
	}
	switch {
	case len(index.Sheets) == 0:
		return errors.New("this Office file has no sheets, so it is not a workbook")
	case len(index.Sheets) > MaxSheets:
		return fmt.Errorf("the workbook has more than the limit of %d sheets", MaxSheets)
	}
	links, err := w.links(main)
	if err != nil {
		return err
	}
	worksheets := map[string]string{}
	for _, l := range links {
		if path.Base(l.Type) == "worksheet" { // and not a chart
			worksheets[l.ID] = l.Target
		}
	}
	taken := map[string]bool{}
	for _, s := range index.Sheets {
		part, ok := worksheets[s.Link]
		if !ok {
			continue
		}
		if taken[part] {
			return damaged(errors.New("two sheets share their rows"))
		}
		taken[part] = true
		w.Sheets = append(w.Sheets, &Sheet{Name: s.Name, Hidden: s.State != "" && s.State != "visible", book: w, part: part})
	}
	var styles styleSheet
	if part := links.partOfKind("styles"); w.parts[part] != nil {
		if err := w.decode(part, &styles); err != nil {
			return err
		}
	}
	w.stale = index.Calculation.OnLoad
	w.formats = newFormats(styles, index.Properties.Date1904)
	if part := links.partOfKind("sharedStrings"); w.parts[part] != nil {
		return w.loadStrings(part)
	}
	return nil
}

// link is a relationship from one part to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type links []link

func (all links) partOfKind(kind string) string {
	for _, l := range all {
		if path.Base(l.Type) == kind {
			return l.Target
		}
	}
	return ""
}

// links returns a part's relationships, with each target as a key of w.parts.
func (w *Workbook) links(part string) (links, error) {
	folder, name := path.Split(part)
	var list struct {
		Links links `xml:"Relationship"`
	}
	err := w.decode(folder+"_rels/"+name+".rels", &list)
	for i, l := range list.Links {
		target := strings.ToLower(strings.ReplaceAll(l.Target, `\`, "/"))
		if !path.IsAbs(target) {
			target = path.Join("/", folder, target)
		}
		list.Links[i].Target = path.Clean(target)[1:]
	}
	return list.Links, err
}

// decode reads a small part whole.
func (w *Workbook) decode(part string, into any) error {
	r, err := w.open(part, maxIndex)
	if err != nil {
		return err
	}
	defer r.close()
	return r.explain(r.Decode(into))
}

func (w *Workbook) loadStrings(part string) error {
	r, err := w.open(part, maxElement)
	if err != nil {
		return err
	}
	defer r.close()
	return r.each(func(start xml.StartElement) error {
		if start.Name.Local != "si" {
			return nil
		}
		if len(w.strings) == maxStrings {
			return fmt.Errorf("the workbook has more than the limit of %d different texts", maxStrings)
		}
		r.refill()
		text, err := r.richText()
		w.strings = append(w.strings, text)
		return err
	})
}
