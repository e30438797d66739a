package signpace

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// GetMany returns the envelopes in the order of ids, and leaves out those that the
// vendor does not know. It takes as few requests as the vendor allows.
//
// With an error it still returns what it has read, and the error's Unread has the other ids.
// A malformed id does not keep the rest from being read.
func (s *EnvelopeService) GetMany(ctx context.Context, ids []string, opts ...CallOption) (Envelopes, error) {
	reader := batchReader{found: map[string]*Envelope{}}
	err := operate(ctx, s.client, "Envelopes.GetMany", nil, opts, func(ctx context.Context, op EnvelopeGetter, call *Call) error {
		size := 1
		reader.get = func(ids []string) ([]*Envelope, error) {
			call.ids = ids
			env, err := op.GetEnvelope(ctx, call, ids[0])
			if errors.Is(err, ErrNotFound) {
				return nil, nil
			}
			return []*Envelope{env}, err
		}
		if batch, ok := op.(EnvelopeBatchGetter); ok {
			size = cmp.Or(s.client.profile.BatchSize, len(ids), 1)
			reader.get = func(ids []string) ([]*Envelope, error) { return batch.GetEnvelopes(ctx, call, ids) }
		}
		return reader.readAll(ids, size)
	})
	var envs []*Envelope
	for _, id := range ids {
		if env := reader.found[id]; env != nil {
			envs = append(envs, env)
		}
	}
	return envs, err
}

// batchReader reads envelopes in batches, and keeps what it has read.
type batchReader struct {
	get   func(ids []string) ([]*Envelope, error)
	found map[string]*Envelope // by the id asked for; nil if the vendor does not know it

	malformed error // about the first such id
}

func (r *batchReader) readAll(ids []string, size int) error {
	var wanted []string
	seen := map[string]bool{}
	for _, id := range ids {
		if err := checkID(id); err != nil {
			r.malformed = cmp.Or(r.malformed, err)
		} else if !seen[id] {
			wanted, seen[id] = append(wanted, id), true
		}
	}
	var err error
	for batch := range slices.Chunk(wanted, size) {
		if err = r.read(batch); err != nil {
			break
		}
	}
	if err = cmp.Or(err, r.malformed); err == nil {
		return nil
	}
	e := asError(err)
	e.Unread = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, read := r.found[id]
		return read
	})
	return e
}

// read halves a batch that the vendor turns down, to find the ids that it objects to.
func (r *batchReader) read(ids []string) error {
	envs, err := r.get(ids)
	switch {
	case errors.Is(err, ErrInvalidRequest) && len(ids) == 1:
		r.malformed = cmp.Or(r.malformed, err)
		return nil
	case errors.Is(err, ErrInvalidRequest):
		if err := r.read(ids[:len(ids)/2]); err != nil {
			return err
		}
		return r.read(ids[len(ids)/2:])
	case err != nil:
		return err
	}
	for _, id := range ids {
		r.found[id] = nil
	}
	for _, env := range envs {
		r.found[env.ID] = env
	}
	if len(ids) == 1 && len(envs) == 1 { // the vendor may spell the id in its own way
		r.found[ids[0]] = envs[0]
	}
	return nil
}
