package pacer

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/quick"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/ledger"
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
		again, err := state.encode()
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again))
	}
}

// A field that the ledger gains must reach the store too, or processes would decide differently.
func TestEveryFieldOfABucketIsStored(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 20 {
		value, ok := quick.Value(reflect.TypeFor[ledger.Bucket](), random)
		require.True(t, ok)
		bucket := value.Interface().(ledger.Bucket)
		assert.Equal(t, fmt.Sprintf("%+v", &bucket), fmt.Sprintf("%+v", newBucketV1(&bucket).bucket()))
	}
}
