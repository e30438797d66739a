// Package fakevendor stands in for a real vendor, so that the examples run with no key.
package fakevendor

import (
	"log"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/signpacetest"
)

// Run calls example with a client for a new fake vendor, and exits if it fails.
func Run(cfg signpacetest.Config, example func(*signpace.Client, *signpacetest.Server) error, opts ...signpace.Option) {
	vendor, err := signpacetest.NewServer(cfg)
	if err != nil {
		log.Fatal(err)
	}
	client, err := vendor.NewClient(opts...)
	if err == nil {
		err = example(client, vendor)
	}
	if vendor.Close(); err != nil {
		log.Fatal(err)
	}
}
