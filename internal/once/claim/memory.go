package claim

import "sync"

// generation is how many values are written before the oldest are dropped.
const generation = 10_000

// memory keeps the last one or two generations of values. Dropping one is safe, because the store
// or the vendor's own list decides whether a key was used.
type memory[T any] struct {
	mu              sync.Mutex
	current, before map[string]T
}

func (m *memory[T]) get(name string) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, found := m.current[name]; found {
		return value
	}
	return m.before[name]
}

func (m *memory[T]) put(name string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil || len(m.current) >= generation {
		m.before, m.current = m.current, map[string]T{}
	}
	m.current[name] = value
}
