package bulk

import "strings"

// Label returns the state's name for people, such as "waiting" or "in doubt". The state's own value is
// for reports and programs.
func (s State) Label() string {
	if s == StateWaiting {
		return "waiting"
	}
	return strings.ReplaceAll(string(s), "_", " ")
}

// Label returns the status's name for people, which is that of the [State] in which it leaves a row:
// "not sent", "in doubt" or "failed". It is "sent" for a row that has moved on to its envelope's state.
func (s Status) Label() string {
	switch s {
	case StatusPending:
		return StateNotSent.Label()
	case StatusUnknown:
		return StateInDoubt.Label()
	default:
		return string(s)
	}
}
