package main

import (
	"net/http"
	"time"
)

// These models stand for no vendor, so all their figures are assumed. Each shows one difficulty.

const usual = "X-RateLimit-"

// plainLimit is one budget over all requests, with the usual headers and Retry-After.
func plainLimit(name string, m func() meter, j job) model {
	return model{
		name:    name,
		limits:  []limit{{meter: m}},
		headers: []headerWriter{reports("", usual, inSeconds), retryAfter},
		job:     j,
	}
}

func oneRoute(windows, perWindow, workers int) job {
	return newJob(windows, perWindow, workers, reads(1, "/v1/things"))
}

// noHeaders sends nothing about its limit, not even Retry-After.
func noHeaders(name string, m func() meter, j job) model {
	return model{name: name, limits: []limit{{meter: m}}, job: j}
}

func fiveAtOnce() model {
	return model{
		name:    "5 at once, plenty left",
		limits:  []limit{{meter: fixedWindow(100_000, time.Hour)}},
		atOnce:  5,
		serving: 500 * time.Millisecond,
		headers: []headerWriter{reports("", usual, inSeconds)},
		job:     oneRoute(200, 10, 32),
	}
}

func threeASecond() model {
	return plainLimit("3 a second", fixedWindow(3, time.Second), oneRoute(200, 3, 16))
}

func epochReset() model {
	m := plainLimit("3 a second, epoch Reset", clockWindow(3, time.Second), oneRoute(200, 3, 16))
	m.headers = []headerWriter{reports("", usual, asEpoch), retryAfter}
	return m
}

// slowReplies writes its headers as the request arrives, so they are three windows old when read.
func slowReplies() model {
	m := plainLimit("10 a second, replies take 3 s", fixedWindow(10, time.Second), oneRoute(200, 10, 64))
	m.serving = 3 * time.Second
	return m
}

func wrongReset() model {
	m := plainLimit("60 a minute, one wrong Reset in 1,000", fixedWindow(60, time.Minute), oneRoute(20, 60, 32))
	m.headers = append(m.headers, func(h http.Header, r reply) {
		if r.serial%1000 == 0 {
			h.Set(usual+"Reset", "300")
		}
	})
	return m
}

func byMethod() model {
	m := plainLimit("GET 150 and POST 20", nil, newJob(20, 100, 32, reads(4, "/v1/things"), writes(1, "/v1/things")))
	m.limits = []limit{
		{meter: fixedWindow(150, time.Minute), scope: only("GET ")},
		{meter: fixedWindow(20, time.Minute), scope: only("POST ")},
	}
	return m
}

func twinRoutes() model {
	m := plainLimit("two routes, 60 each", fixedWindow(60, time.Minute), newJob(20, 90, 32, reads(2, "/v1/orders"), reads(1, "/v1/users")))
	m.limits[0].scope = eachPath
	return m
}

// manyRoutes spreads one budget of 60 a minute over many paths. With zero ids, no id repeats.
func manyRoutes(ids int) job {
	mix := []route{writes(2, "/v1/orders"), reads(1, "/v1/account")}
	for _, kind := range []string{"orders", "users", "files", "teams"} {
		mix = append(mix, reads(2, "/v1/"+kind+"/{id}").overIDs(ids), reads(1, "/v1/"+kind+"/{id}/events").overIDs(ids))
	}
	return newJob(20, 60, 32, mix...)
}

func oneRollingBudget(name string, ids int) model {
	return plainLimit("one rolling budget, "+name, rollingWindow(60, time.Minute), manyRoutes(ids))
}

// oneBlockingBudget behaves as blockingLog does: a refusal has only Retry-After.
func oneBlockingBudget(name string, ids int) model {
	headers := func(h http.Header, r reply) {
		if !r.refused() {
			reports("", usual, inSeconds)(h, r)
		}
	}
	return model{
		name:    "one blocking budget, " + name,
		limits:  []limit{{meter: timedRollingWindow(60, time.Minute), block: time.Minute}},
		headers: []headerWriter{headers, retryAfter},
		job:     manyRoutes(ids),
	}
}

func costlyCalls() model {
	m := plainLimit("calls that cost 5 of 300", fixedWindow(300, time.Minute), newJob(20, 60, 32, reads(1, "/v1/things").costing(5, 5)))
	m.limits[0].byCost = true
	return m
}

// fleet is a fixed window, and processes that share a store.
func fleet(name string, length time.Duration, j job, processes int, storeTrip time.Duration) model {
	j.processes, j.storeTrip = processes, storeTrip
	return plainLimit(name, fixedWindow(j.perWindow, length), j)
}

func farStore(name string, processes int) model {
	return fleet("30 ms away, 1,000 a minute, "+name, time.Minute, oneRoute(20, 1000, 32), processes, 30*time.Millisecond)
}

// busyWorkers could make about 750 calls a second, so a limit of 500 binds.
const busyWorkers = 128

func busySeconds() model {
	return fleet("2 ms away, 500 a second, 32 processes", time.Second, oneRoute(20, 500, busyWorkers), 32, 2*time.Millisecond)
}

func busyMinutes() model {
	return fleet("2 ms away, 30,000 a minute, 32 processes", time.Minute, oneRoute(5, 30_000, busyWorkers), 32, 2*time.Millisecond)
}
