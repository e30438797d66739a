package pacer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingInAStoredStateIsLost(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/ledger-v*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		stored, err := os.ReadFile(path)
		require.NoError(t, err)
		state, err := decode(stored, 1800000010*time.Second)
		require.NoError(t, err)
		again, err := json.Marshal(state)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again))
	}
}
