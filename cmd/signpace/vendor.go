package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/redisstore"
)

const keyVariable = "SIGNPACE_API_KEY"

// connection holds the flags of the commands that talk to a vendor.
type connection struct {
	known                       vendors.List
	provider, baseURL, redisURL string
}

// vendor returns the entry for --provider. Call it after connect, which checks the name.
func (c *connection) vendor() vendors.Vendor {
	v, _ := c.known.Find(c.provider)
	return v
}

func (c *connection) addFlags(cmd *cobra.Command, providers []string) {
	addProviderFlag(cmd, &c.provider, providers)
	cmd.Flags().StringVar(&c.baseURL, "base-url", "", "the `URL` of a self-hosted server or a mock, with the API's path, such as /api/v2")
}

func addProviderFlag(cmd *cobra.Command, target *string, names []string) {
	cmd.Flags().StringVar(target, "provider", "", "the vendor's `name`: "+strings.Join(names, ", "))
	// Both fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("provider")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// connect returns a client, and a function that releases what it holds.
func (c *connection) connect(key string, opts ...signpace.Option) (*signpace.Client, func(), error) {
	v, known := c.known.Find(c.provider)
	if !known {
		return nil, nil, fmt.Errorf("--provider %q is not one of %s", c.provider, strings.Join(c.known.Names(), ", "))
	}
	if c.baseURL != "" {
		opts = append(opts, signpace.WithBaseURL(c.baseURL))
	} else if profile, _ := v.Provider.Profile(); profile.BaseURL == "" {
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
	client, err := signpace.New(v.Provider, key, opts...)
	if err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}

type silentRedis struct{}

func (silentRedis) Printf(context.Context, string, ...any) {}

// apiKey reads the key from the environment, because a flag would show in the process list.
func apiKey() (string, error) {
	if key := os.Getenv(keyVariable); strings.TrimSpace(key) != "" {
		return key, nil
	}
	return "", errors.New("set " + keyVariable + " to the vendor's API key")
}

// brief rewords a library error for the command: it drops the prefix and names the flag.
func brief(err error) string {
	return strings.NewReplacer("signpace: ", "", "Files[0]", "--file").Replace(err.Error())
}
