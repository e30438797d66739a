package bulk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/httpx/upload"
)

// content is what the job sends: its files or its template. It turns each row into a call.
type content struct {
	client   *signpace.Client
	send     signpace.SendParams
	template signpace.TemplateSendParams
	fields   []Field
	stored   *signpace.Template // nil unless the vendor shows its templates
	keyed    bool               // the provider takes an idempotency key for this kind of send
	// searchOnly means that repeating a call in doubt only searches for its envelope, and never sends.
	searchOnly bool
	id         string // changes with the files or the template
}

var errNoContent = errors.New("set either Send.Files or Template.TemplateID, or give each row its Files")

func newContent(ctx context.Context, client *signpace.Client, job Job) (*content, error) {
	c := &content{client: client, send: job.Send, template: job.Template, fields: job.Fields}
	if job.Sequential {
		c.send.Sequential = true
		c.template.Sequential = client.Profile().Offers.TemplateOrder
	}
	if err := checkFields(job); err != nil {
		return nil, err
	}
	switch {
	case c.fromTemplate() && len(job.Send.Files) > 0:
		return nil, errNoContent
	case c.fromTemplate():
		if err := c.loadTemplate(ctx); err != nil {
			return nil, err
		}
		return c, c.checkOrder(job)
	}
	return c, c.locate(c.loadFiles(ctx))
}

func (c *content) fromTemplate() bool { return c.template.TemplateID != "" }

func (c *content) fromRows() bool { return !c.fromTemplate() && len(c.send.Files) == 0 }

// withStandIns returns params with files that pass a check at no cost, for when the real ones have been
// checked or are not known yet. A stand-in has no pages to measure, so its fields are taken to be on A4.
func withStandIns(params signpace.SendParams, files int) signpace.SendParams {
	params.Files = slices.Repeat([]signpace.File{signpace.FileFromBytes("document.pdf", []byte("%PDF-"))}, files)
	params.Signers = slices.Clone(params.Signers)
	for i := range params.Signers {
		fields := slices.Clone(params.Signers[i].Fields)
		for j, f := range fields {
			if f.Page > 0 && f.PageWidth == 0 && f.PageHeight == 0 {
				fields[j].PageWidth, fields[j].PageHeight = 595, 842
			}
		}
		params.Signers[i].Fields = fields
	}
	return params
}

// exampleRow has a signer for each of the job's fields.
func (c *content) exampleRow() Row {
	row := Row{Signers: []Signer{{Email: "signer@example.com", Name: "Signer"}}}
	for _, f := range c.fields {
		for len(row.Signers) < f.Signer {
			row.Signers = append(row.Signers, Signer{Email: fmt.Sprintf("signer%d@example.com", len(row.Signers)+1), Name: "Signer"})
		}
	}
	return row
}

// checkExample validates the job without a request, and finds out whether the provider
// takes an idempotency key for it. If not, only the journal prevents a second mail.
func (c *content) checkExample(ctx context.Context, check func(context.Context, ...signpace.CallOption) error) error {
	journal := signpace.Journal{Record: func() error { return nil }} // a check makes no write
	err := check(ctx, signpace.WithJournal(journal), signpace.WithIdempotencyKey("example"))
	if errors.Is(err, errors.ErrUnsupported) {
		return check(ctx)
	}
	c.keyed, c.searchOnly = true, c.client.Profile().RepeatOnlySearches
	return err
}

// loadFiles keeps the files in memory, so that they can't change while the job runs.
func (c *content) loadFiles(ctx context.Context) error {
	err := c.checkExample(ctx, func(ctx context.Context, opts ...signpace.CallOption) error {
		params := c.sendParams(c.exampleRow())
		if c.fromRows() {
			params = withStandIns(params, c.filesWithFields())
		}
		return c.client.Envelopes.Check(ctx, params, opts...)
	})
	if err != nil {
		return err
	}
	if c.fromRows() {
		c.id = "each row's files"
	}
	c.send.Files = slices.Clone(c.send.Files)
	for i, file := range c.send.Files {
		r, err := file.Open()
		if err != nil {
			return err
		}
		pdf, err := io.ReadAll(r)
		err = errors.Join(err, r.Close())
		if err != nil {
			return err
		}
		c.send.Files[i] = signpace.FileFromBytes(file.Name, pdf)
		c.id += fmt.Sprintf("file:%x;", sha256.Sum256(pdf))
	}
	return nil
}

// filesWithFields is how many files a row needs for the job's fields to fit.
func (c *content) filesWithFields() int {
	count := 1
	for _, s := range c.send.Signers {
		for _, f := range s.Fields {
			count = max(count, f.File+1)
		}
	}
	for _, f := range c.fields {
		count = max(count, f.File+1)
	}
	return count
}

// digestFiles stands for the content of a row's own files, and is empty if it has none.
func (c *content) digestFiles(ctx context.Context, row Row) (string, error) {
	var sums strings.Builder
	for i, file := range row.Files {
		if file.Open == nil {
			return "", fmt.Errorf("the file %q has no Open function; see signpace.FileFromPath", file.Name)
		}
		checked, err := upload.Check(ctx, file.Name, file.Open, c.client.Profile().MaxFileSize)
		if err != nil {
			return "", err
		}
		if checked.ContentType != upload.PDF && !c.client.Profile().Offers.Word {
			return "", fmt.Errorf("%q is a Word file, and %s is known to take only PDFs", file.Name, c.client.Profile().Name)
		}
		if pages, needed := len(checked.Pages), c.lastPageWithField(row, i); pages > 0 && pages < needed {
			return "", fmt.Errorf("a field is on page %d, and %q ends at page %d", needed, file.Name, pages)
		}
		sums.WriteString(checked.SHA256)
	}
	return sums.String(), nil
}

func (c *content) lastPageWithField(row Row, file int) (page int) {
	for _, s := range c.sendParams(row).Signers {
		for _, f := range s.Fields {
			if f.File == file {
				page = max(page, f.Page)
			}
		}
	}
	return page
}

func (c *content) loadTemplate(ctx context.Context) error {
	c.id = "template:" + c.template.TemplateID
	err := c.checkExample(ctx, func(ctx context.Context, opts ...signpace.CallOption) error {
		return c.client.Templates.Check(ctx, c.templateParams(c.exampleRow()), opts...)
	})
	if err != nil || !c.client.Profile().Offers.GetTemplate {
		return err
	}
	c.stored, err = c.client.Templates.Get(ctx, c.template.TemplateID)
	return err
}

func (c *content) sendParams(row Row) signpace.SendParams {
	params := c.send
	params.Subject, params.Message = cmp.Or(row.Subject, params.Subject), cmp.Or(row.Message, params.Message)
	if len(row.Files) > 0 {
		params.Files = row.Files
	}
	if len(row.CC) > 0 {
		params.CC = row.CC
	}
	params.Signers = make([]signpace.Signer, len(row.Signers))
	copy(params.Signers, c.send.Signers)
	for i, s := range row.Signers {
		params.Signers[i].Email, params.Signers[i].Name = s.Email, s.Name
	}
	c.addFields(params.Signers, row)
	return params
}

func (c *content) templateParams(row Row) signpace.TemplateSendParams {
	params := c.template
	params.Subject, params.Message = cmp.Or(row.Subject, params.Subject), cmp.Or(row.Message, params.Message)
	params.Recipients, params.Values = nil, map[string]string{}
	maps.Copy(params.Values, c.template.Values)
	maps.Copy(params.Values, row.Values)
	for i, s := range row.Signers {
		if s.Slot == "" {
			s.Slot = c.slot(i)
		}
		params.Recipients = append(params.Recipients, signpace.TemplateRecipient{Slot: s.Slot, Email: s.Email, Name: s.Name})
	}
	return params
}

// slot names the slot for the signer at index in a row that names none.
func (c *content) slot(index int) string {
	if c.stored != nil && index < len(c.stored.Slots) {
		return c.stored.Slots[index]
	}
	name := cmp.Or(c.client.Profile().DefaultSlot, "signer")
	if index > 0 {
		name += strconv.Itoa(index + 1)
	}
	return name
}

// check finds what is wrong with a row without a request.
func (c *content) check(ctx context.Context, row Row) error {
	if !c.fromTemplate() {
		if err := c.fitsFields(row); err != nil {
			return err
		}
		// The files have been checked, and need not be read again for each row.
		params := c.sendParams(row)
		return c.locate(c.client.Envelopes.Check(ctx, withStandIns(params, len(params.Files))))
	}
	if len(row.Files)+len(row.CC) > 0 {
		return errors.New("a template has its own files and recipients, so a row can't have Files or CC")
	}
	params := c.templateParams(row)
	if c.stored != nil {
		var slots []string
		for _, r := range params.Recipients {
			slots = append(slots, r.Slot)
		}
		if !slices.Equal(slices.Sorted(slices.Values(slots)), slices.Sorted(slices.Values(c.stored.Slots))) {
			return fmt.Errorf("the template has the slots %q, and the row fills %q", c.stored.Slots, slots)
		}
	}
	return c.client.Templates.Check(ctx, params)
}

// checkValues compares a row's values with the template's fields, where the vendor shows them.
func (c *content) checkValues(row Row) error {
	if c.stored == nil || len(c.stored.Fields) == 0 && len(c.stored.Labels) > 0 { // a provider may give labels alone
		return nil
	}
	return c.stored.CheckValues(c.templateParams(row).Values)
}

// changeable returns the labels of the fields that the row prefills and that are not read-only.
func (c *content) changeable(row Row) []string {
	if c.stored == nil {
		return nil
	}
	values := c.templateParams(row).Values
	var labels []string
	for _, f := range c.stored.Fields {
		if !f.ReadOnly && values[f.Label] != "" && !slices.Contains(labels, f.Label) {
			labels = append(labels, f.Label)
		}
	}
	return labels
}

func (c *content) deliver(ctx context.Context, row Row, key string, journal signpace.Journal) (*signpace.Envelope, error) {
	opts := []signpace.CallOption{signpace.WithJournal(journal)}
	if c.keyed {
		opts = append(opts, signpace.WithIdempotencyKey(key))
	}
	if c.fromTemplate() {
		return c.client.Templates.Send(ctx, c.templateParams(row), opts...)
	}
	return c.client.Envelopes.Send(ctx, c.sendParams(row), opts...)
}
