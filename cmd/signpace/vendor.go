package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dailyquota"
	"github.com/signpace/signpace/provider/documenso"
	"github.com/signpace/signpace/provider/letssign"
	"github.com/signpace/signpace/provider/signkoi"
	"github.com/signpace/signpace/redisstore"
)

const keyVariable = "SIGNPACE_API_KEY"

// vendor is what the commands know of a provider besides its profile.
type vendor struct {
	provider signpace.Provider
	// probePath is a harmless GET. Where none is documented it is a likely 404, whose
	// headers will do.
	probePath string
	// The requests that a row of a bulk job takes.
	perFileRow, perTemplateRow int
}

type vendors map[string]vendor

func knownVendors() vendors {
	return vendors{
		"letssign":   {letssign.New(), "/v1/me", 1, 1},
		"documenso":  {documenso.New(), "/envelope?perPage=1", 4, 4},
		"signkoi":    {provider: signkoi.New(), probePath: "/v1"},
		"dailyquota": {provider: dailyquota.New(), probePath: "/v1/envelopes"},
	}
}

func (v vendors) names() []string { return slices.Sorted(maps.Keys(v)) }

func (v vendors) senders() []string {
	return slices.DeleteFunc(v.names(), func(name string) bool {
		_, sends := v[name].provider.(signpace.EnvelopeSender)
		return !sends
	})
}

// connection holds the flags of the commands that talk to a vendor.
type connection struct {
	known                       vendors
	provider, baseURL, redisURL string
}

func (c *connection) vendor() vendor { return c.known[c.provider] }

func (c *connection) addFlags(cmd *cobra.Command, providers []string) {
	addProviderFlag(cmd, &c.provider, providers)
	cmd.Flags().StringVar(&c.baseURL, "base-url", "", "the `URL` of a self-hosted server or a mock; documenso's ends in /api/v2")
}

func addProviderFlag(cmd *cobra.Command, target *string, names []string) {
	cmd.Flags().StringVar(target, "provider", "", "the vendor's `name`: "+strings.Join(names, ", "))
	// Both fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("provider")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// connect returns a client, and a function that releases what it holds.
func (c *connection) connect(key string, opts ...signpace.Option) (*signpace.Client, func(), error) {
	v, known := c.known[c.provider]
	if !known {
		return nil, nil, fmt.Errorf("--provider %q is not one of %s", c.provider, strings.Join(c.known.names(), ", "))
	}
	if c.baseURL != "" {
		opts = append(opts, signpace.WithBaseURL(c.baseURL))
	} else if profile, _ := v.provider.Profile(); profile.BaseURL == "" {
		return nil, nil, fmt.Errorf("%s needs --base-url", c.provider)
	}
	release := func() {}
	if c.redisURL != "" {
		redis.SetLogger(silentRedis{}) // the hook reports an outage, once
		store, err := redisstore.Open(c.redisURL)
		if err != nil {
			return nil, nil, err
		}
		opts, release = append(opts, signpace.WithStore(store)), func() { _ = store.Close() }
	}
	client, err := signpace.New(v.provider, key, opts...)
	if err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}

type silentRedis struct{}

func (silentRedis) Printf(context.Context, string, ...any) {}

// apiKey comes from the environment, since a flag would show in the list of processes.
func apiKey() (string, error) {
	if key := os.Getenv(keyVariable); strings.TrimSpace(key) != "" {
		return key, nil
	}
	return "", errors.New("set " + keyVariable + " to the vendor's API key")
}

// brief puts a library error in the command's terms.
func brief(err error) string {
	return strings.NewReplacer("signpace: ", "", "Files[0]", "--file").Replace(err.Error())
}
