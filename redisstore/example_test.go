package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/redisstore"
	"github.com/signpace/signpace/signpacetest"
)

func ExampleOpen() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	vendor, _ := signpacetest.NewServer(signpacetest.Config{Vendor: signpacetest.DailyQuota})
	defer vendor.Close()
	vendor.Inject(signpacetest.Fault{StatusCode: 429, Code: "daily-quota-exceeded", RetryAfter: time.Hour})

	for range 2 { // processes
		store, _ := redisstore.Open("redis://" + server.Addr())
		client, _ := vendor.NewClient(signpace.WithStore(store))
		err := client.Do(context.Background(), http.MethodGet, "/v1/envelopes", nil, nil)
		fmt.Println("quota spent:", errors.Is(err, signpace.ErrQuotaExceeded), "requests so far:", vendor.Stats().Requests)
		_ = store.Close()
	}
	// Output:
	// quota spent: true requests so far: 1
	// quota spent: true requests so far: 1
}
