package sendonce_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/docusign"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// redisServer is a redis-server of the test's own, which keeps nothing on disk.
type redisServer struct {
	*testserver.Server
	t     *testing.T
	admin *redis.Client
}

func startRedis(t *testing.T) *redisServer {
	t.Helper()
	server := testserver.Redis(t)
	options, err := redis.ParseURL(server.URL)
	require.NoError(t, err)
	admin := redis.NewClient(options)
	t.Cleanup(func() { assert.NoError(t, admin.Close()) })
	return &redisServer{server, t, admin}
}

func (s *redisServer) pause() {
	require.NoError(s.t, s.admin.ClientPause(s.t.Context(), 1500*time.Millisecond).Err())
	time.Sleep(1500 * time.Millisecond)
}

// fill makes writes fail for a while, as they do when the server is out of memory.
func (s *redisServer) fill() {
	require.NoError(s.t, s.admin.ConfigSet(s.t.Context(), "maxmemory", "1").Err())
	require.ErrorContains(s.t, s.admin.Set(s.t.Context(), "probe", "x", 0).Err(), "OOM")
	time.Sleep(1500 * time.Millisecond)
	require.NoError(s.t, s.admin.ConfigSet(s.t.Context(), "maxmemory", "0").Err())
}

// newProcess returns a client with its own connections to the server.
func (s *redisServer) newProcess(f fixture, provider signpace.Provider) *signpace.Client {
	store := testserver.OpenStore(s.t, s.URL)
	client, err := signpace.New(provider, f.Key(), signpace.WithBaseURL(f.BaseURL()), signpace.WithStore(store))
	require.NoError(s.t, err)
	return client
}

// The race runs on the real clock, so the settle time is short. It still covers the mock's
// latency and the two seconds by which Dropbox Sign's search lags.
const realSettle = 4 * time.Second

func TestTwoProcessesRaceWhileARealRedisFails(t *testing.T) {
	providers := map[signpacetest.Vendor]signpace.Provider{
		signpacetest.Documenso:   documenso.New(documenso.WithSettleTime(realSettle)),
		signpacetest.Docusign:    docusign.New(docusign.WithSettleTime(realSettle)),
		signpacetest.DropboxSign: dropboxsign.New(dropboxsign.WithSettleTime(realSettle)),
	}
	troubles := map[string]func(*redisServer){"paused": (*redisServer).pause, "restarted": (*redisServer).Restart, "full": (*redisServer).fill}
	for _, m := range mocks() {
		if providers[m.name] == nil {
			continue
		}
		for name, trouble := range troubles {
			t.Run(string(m.name)+"/"+name, func(t *testing.T) {
				t.Parallel()
				raceOnRedis(t, m, providers[m.name], trouble)
			})
		}
	}
}

// raceOnRedis has two processes send to each of 40 people at once. The pairs start over two
// seconds, and the trouble begins while the first ones are under way.
func raceOnRedis(t *testing.T, m mock, provider signpace.Provider, trouble func(*redisServer)) {
	t.Helper()
	server := startRedis(t)
	f := newFixture(t, m, signpacetest.Config{Loopback: true, Latency: 100 * time.Millisecond, Limit: 100_000})
	clients := []*signpace.Client{server.newProcess(f, provider), server.newProcess(f, provider)}
	for _, client := range clients {
		require.NoError(t, f.sendUntilDone(client, "first"))
	}

	names := people(40)
	lastErrs := make([][2]error, len(names))
	var running sync.WaitGroup
	for i, person := range names {
		for process, client := range clients {
			running.Go(func() {
				time.Sleep(time.Duration(i) * 50 * time.Millisecond)
				lastErrs[i][process] = f.sendUntilDone(client, person)
			})
		}
	}
	time.Sleep(500 * time.Millisecond)
	trouble(server)
	running.Wait()

	invitations, doubts := f.invitations(), 0
	for i, person := range names {
		count, errs := invitations[addressOf(person)], lastErrs[i]
		// A claim that was stored although its writer saw an error looks like a lost request.
		if m.protection == byClaims && count == 0 && errors.Is(errs[0], signpace.ErrOutcomeUnknown) && errors.Is(errs[1], signpace.ErrOutcomeUnknown) {
			doubts++
			continue
		}
		assert.Equal(t, 1, count, person)
		require.NoError(t, errors.Join(errs[:]...), person)
	}
	t.Logf("%d of %d sends stay in doubt, with nobody mailed", doubts, len(names))
	assert.Less(t, doubts, len(names)/2)
}

// sendUntilDone repeats a send as NextStep advises, a few times at most.
func (f fixture) sendUntilDone(client *signpace.Client, person string) error {
	for try := 1; ; try++ {
		_, err := f.send(client, person)
		step, at := signpace.NextStep(err)
		if step != signpace.StepRetry || try == 5 {
			return err
		}
		time.Sleep(time.Until(at))
	}
}
