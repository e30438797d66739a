package signpace

import "context"

// FieldValue is what a text, number, checkbox, radio or dropdown field of an envelope holds.
type FieldValue struct {
	Label string
	Type  FieldType
	// Value has the form that [TemplateField] gives for its type. It is empty while the field is.
	Value string
	// RecipientID and Email name the person whose field it is. They are empty if it is the sender's.
	RecipientID, Email string
	// Changed says that the field was prefilled, and that the signer has changed or cleared the value.
	Changed bool
}

// Values returns what an envelope's fields hold: what each person has entered once they have signed,
// and until then what was prefilled. It leaves out what nobody types or chooses, such as signatures.
func (s *EnvelopeService) Values(ctx context.Context, id string, opts ...CallOption) (values []FieldValue, err error) {
	err = operate(ctx, s.client, "Envelopes.Values", []string{id}, opts, func(ctx context.Context, op ValuesGetter, call *Call) (err error) {
		values, err = op.GetValues(ctx, call, id)
		return err
	})
	return values, err
}
