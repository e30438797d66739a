package claim

import "sync"

// generation is how many records are written before the oldest are dropped.
const generation = 10_000

// memory keeps the last one or two generations of records. Dropping one is safe: a repeat then
// finds its draft at the vendor, and waits the whole settle time.
type memory struct {
	mu              sync.Mutex
	current, before map[string]record
}

func (m *memory) get(name string) record {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r, found := m.current[name]; found {
		return r
	}
	return m.before[name]
}

func (m *memory) put(name string, r record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil || len(m.current) >= generation {
		m.before, m.current = m.current, map[string]record{}
	}
	m.current[name] = r
}
