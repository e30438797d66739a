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

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/claim"
)

// content is what the job sends: its files or its template. It turns each row into a call.
type content struct {
	client   *signpace.Client
	send     signpace.SendParams
	template signpace.TemplateSendParams
	stored   *signpace.Template // nil unless the vendor shows its templates
	keyed    bool               // the provider takes an idempotency key for this kind of send
	// searchOnly means that repeating a call in doubt only searches for its envelope, and never sends.
	searchOnly bool
	id         string // changes with the files or the template
}

func newContent(ctx context.Context, client *signpace.Client, job Job) (*content, error) {
	c := &content{client: client, send: job.Send, template: job.Template}
	if (len(job.Send.Files) > 0) == c.fromTemplate() {
		return nil, errors.New("set either Send.Files or Template.TemplateID")
	}
	if c.fromTemplate() {
		return c, c.loadTemplate(ctx)
	}
	return c, c.loadFiles(ctx)
}

func (c *content) fromTemplate() bool { return c.template.TemplateID != "" }

func exampleRow() Row { return Row{Signers: []Signer{{Email: "signer@example.com", Name: "Signer"}}} }

// checkExample validates the job without a request, and finds out whether the provider
// takes an idempotency key for it. If not, only the journal prevents a second mail.
func (c *content) checkExample(ctx context.Context, check func(context.Context, ...signpace.CallOption) error) error {
	journal := &claim.Journal{}
	err := check(claim.WithJournal(ctx, journal), signpace.WithIdempotencyKey("example"))
	if errors.Is(err, errors.ErrUnsupported) {
		return check(ctx)
	}
	c.keyed, c.searchOnly = true, journal.ReliedOn
	return err
}

// loadFiles keeps the files in memory, so that they can't change while the job runs.
func (c *content) loadFiles(ctx context.Context) error {
	err := c.checkExample(ctx, func(ctx context.Context, opts ...signpace.CallOption) error {
		return c.client.Envelopes.Check(ctx, c.sendParams(exampleRow()), opts...)
	})
	if err != nil {
		return err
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

func (c *content) loadTemplate(ctx context.Context) error {
	c.id = "template:" + c.template.TemplateID
	err := c.checkExample(ctx, func(ctx context.Context, opts ...signpace.CallOption) error {
		return c.client.Templates.Check(ctx, c.templateParams(exampleRow()), opts...)
	})
	if err != nil {
		return err
	}
	c.stored, err = c.client.Templates.Get(ctx, c.template.TemplateID)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (c *content) sendParams(row Row) signpace.SendParams {
	params := c.send
	params.Signers = make([]signpace.Signer, len(row.Signers))
	copy(params.Signers, c.send.Signers)
	for i, s := range row.Signers {
		params.Signers[i].Email, params.Signers[i].Name = s.Email, s.Name
	}
	return params
}

func (c *content) templateParams(row Row) signpace.TemplateSendParams {
	params := c.template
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
		if len(row.Values) > 0 {
			return errors.New("only a template takes values")
		}
		// The files have been checked, and need not be read again for each row.
		params := c.sendParams(row)
		params.Files = slices.Repeat([]signpace.File{signpace.FileFromBytes(params.Files[0].Name, []byte("%PDF-"))}, len(params.Files))
		return c.client.Envelopes.Check(ctx, params)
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

func (c *content) deliver(ctx context.Context, row Row, key string) (*signpace.Envelope, error) {
	var opts []signpace.CallOption
	if c.keyed {
		opts = append(opts, signpace.WithIdempotencyKey(key))
	}
	if c.fromTemplate() {
		return c.client.Templates.Send(ctx, c.templateParams(row), opts...)
	}
	return c.client.Envelopes.Send(ctx, c.sendParams(row), opts...)
}
