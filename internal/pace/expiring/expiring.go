// Package expiring has a map whose entries end by themselves, so that it does not grow for ever.
package expiring

import "maps"

// A Value tells whether it still matters. Once it has ended, it stays so.
type Value interface{ Ended() bool }

// Map holds each value until it has ended. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V Value] struct {
	values  map[K]V
	sweepAt int // the size at which to drop the values that have ended
}

// Get returns key's value, unless that has ended.
func (m *Map[K, V]) Get(key K) (_ V, found bool) {
	if value, stored := m.values[key]; stored && !value.Ended() {
		return value, true
	}
	var none V
	return none, false
}

// Put sets key's value. It drops those that have ended each time the map has doubled, which keeps its average cost constant.
func (m *Map[K, V]) Put(key K, value V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	if len(m.values) >= m.sweepAt {
		maps.DeleteFunc(m.values, func(_ K, v V) bool { return v.Ended() })
		m.sweepAt = 2*len(m.values) + 1
	}
	m.values[key] = value
}

// Empty reports whether every value has ended.
func (m *Map[K, V]) Empty() bool {
	for _, value := range m.values {
		if !value.Ended() {
			return false
		}
	}
	return true
}
