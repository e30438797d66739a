// Package pacing tests how a client paces its calls, against scripted replies and the mocks.
// It holds only tests, and they use only the public API.
package pacing
