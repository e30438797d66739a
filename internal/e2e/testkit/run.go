package testkit

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpace/signpace/signpacetest"
)

// Virtually runs test in virtual time, from 2027-01-15T08:00:00Z.
func Virtually(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Unix(1800000000, 0)))
		test(t)
	})
}

// Sized returns quick, or full if SIGNPACE_FULL_SIZE is set. The full sizes take minutes.
func Sized(quick, full int) int {
	if os.Getenv("SIGNPACE_FULL_SIZE") != "" {
		return full
	}
	return quick
}

// ForBothVendors runs test against a vendor that has idempotency keys and one that has drafts.
func ForBothVendors(t *testing.T, test func(*testing.T, signpacetest.Vendor)) {
	t.Helper()
	ForEachModel(t, []signpacetest.Vendor{signpacetest.LetsSign, signpacetest.Documenso}, test)
}

// Drive has workers make the calls numbered from 0 to calls-1, and returns how long that took.
func Drive(workers, calls int, call func(n int)) time.Duration {
	start := time.Now()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < calls; n = int(next.Add(1)) - 1 {
				call(n)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

// LiveHeap collects garbage, and returns the bytes that are still in use.
func LiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// ForEachModel runs test against the given mocks.
func ForEachModel(t *testing.T, models []signpacetest.Vendor, test func(*testing.T, signpacetest.Vendor)) {
	t.Helper()
	for _, vendor := range models {
		t.Run(string(vendor), func(t *testing.T) { Virtually(t, func(t *testing.T) { test(t, vendor) }) })
	}
}

// DocusignModels lists both of Docusign's mocks.
func DocusignModels() []signpacetest.Vendor {
	return []signpacetest.Vendor{signpacetest.Docusign, signpacetest.DocusignAlternate}
}

// DropboxSignModels lists both of Dropbox Sign's mocks.
func DropboxSignModels() []signpacetest.Vendor {
	return []signpacetest.Vendor{signpacetest.DropboxSign, signpacetest.DropboxSignAlternate}
}
