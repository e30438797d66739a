package limiters

import "slices"

// Summary adds up a client's results in one world.
type Summary struct {
	Draws, Within int
	WithFailure   int // draws in which a call failed
	WithReset     int // draws whose headers show every limit, with a Reset
	NeverRefused  int // those of them that met no refusal

	Time, Refused, Delay, NeighbourRefused Measure
}

// Measure holds one value for each draw.
type Measure []float64

// Worst returns the largest value.
func (m Measure) Worst() float64 { return slices.Max(m) }

// Percentile returns the value that so many percent of the draws are below. The percentage must be under 100.
func (m Measure) Percentile(percent int) float64 {
	return slices.Sorted(slices.Values(m))[len(m)*percent/100]
}

// Mean returns the average value.
func (m Measure) Mean() float64 {
	var sum float64
	for _, value := range m {
		sum += value
	}
	return sum / float64(len(m))
}

// Add counts a result, which is held to the given bounds.
func (s *Summary) Add(r Result, b Bounds) {
	s.Draws++
	if r.Within(b) {
		s.Within++
	}
	if r.Failed > 0 {
		s.WithFailure++
	}
	if r.Draw.HasReset() {
		s.WithReset++
		if r.Refusals == 0 {
			s.NeverRefused++
		}
	}
	s.Time = append(s.Time, r.Time)
	s.Refused = append(s.Refused, r.Refused)
	s.Delay = append(s.Delay, r.Delay)
	s.NeighbourRefused = append(s.NeighbourRefused, r.NeighbourRefused)
}
