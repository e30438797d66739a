package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/vendors"
	"github.com/signpace/signpace/internal/vendors/login"
	"github.com/signpace/signpace/redisstore"
)

const keyVariable = "SIGNPACE_API_KEY"

// connection holds the flags of the commands that talk to a vendor.
type connection struct {
	known                       vendors.List
	provider, baseURL, redisURL string
	testMode                    bool

	keyOptional   bool // the command can do its work without a request
	keyless       bool // connect found no credential, so the client must make no request
	serverUnknown bool // connect found no base URL either, so the client has a placeholder
}

// vendor returns the entry for --provider. Call it after connect, which checks the name.
func (c *connection) vendor() vendors.Vendor {
	v, _ := c.known.Find(c.provider)
	return v
}

func (c *connection) addFlags(cmd *cobra.Command, providers []string) {
	addProviderFlag(cmd, &c.provider, providers)
	cmd.Flags().StringVar(&c.baseURL, "base-url", "", "the `URL` of a self-hosted server or a mock, with the API's path, such as /api/v2")
	withTestMode := c.known.Where(func(v vendors.Vendor) bool { return v.InTestMode != nil }).Names()
	cmd.Flags().BoolVar(&c.testMode, "test-mode", false, "use the vendor's free test mode, which still mails but is not binding: "+strings.Join(withTestMode, ", "))
}

// warnOfTestMode keeps a forgotten --test-mode from sending real people something that does not bind them.
func (c *connection) warnOfTestMode(p *progress) {
	if c.testMode {
		p.say("Test mode: the signers are mailed, but their signatures are not binding.")
	}
}

func (c *connection) addRedisFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.redisURL, "redis", "", "share the budget with other processes through the Redis at this `URL`")
}

func addProviderFlag(cmd *cobra.Command, target *string, names []string) {
	cmd.Flags().StringVar(target, "provider", "", "the vendor's `name`: "+strings.Join(names, ", "))
	// Both fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("provider")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

// connect finds the credential, and returns a client and a function that releases what it holds.
func (c *connection) connect(ctx context.Context, opts ...signpace.Option) (*signpace.Client, func(), error) {
	v, known := c.known.Find(c.provider)
	if !known {
		return nil, nil, fmt.Errorf("--provider %q is not one of %s", c.provider, strings.Join(c.known.Names(), ", "))
	}
	if c.testMode {
		if v.InTestMode == nil {
			return nil, nil, fmt.Errorf("%s has no test mode; use a sandbox account or signpace mock", v.Name)
		}
		v.Provider = v.InTestMode
	}
	if c.baseURL != "" {
		opts = append(opts, signpace.WithBaseURL(c.baseURL))
	}
	shared, release, err := c.openRedis()
	if err != nil {
		return nil, nil, err
	}
	client, err := c.newClient(ctx, v, append(opts, shared...))
	if err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}

// openRedis returns the options that --redis asks for, and a function that closes the store.
func (c *connection) openRedis() ([]signpace.Option, func(), error) {
	if c.redisURL == "" {
		return nil, func() {}, nil
	}
	redis.SetLogger(silentRedis{}) // the hook reports an outage, once
	store, err := redisstore.Open(c.redisURL)
	if err != nil {
		return nil, nil, err
	}
	return []signpace.Option{signpace.WithStore(store)}, func() { _ = store.Close() }, nil
}

// newClient prefers the vendor's own login to keyVariable, which may hold another vendor's key.
// Credentials come from the environment, because a flag would show in the process list.
func (c *connection) newClient(ctx context.Context, v vendors.Vendor, opts []signpace.Option) (*signpace.Client, error) {
	method, hasLogin := login.For(v.Name)
	key := strings.TrimSpace(os.Getenv(keyVariable))
	profile, _ := v.Provider.Profile() // signpace.New reports its error
	noBaseURL := c.baseURL == "" && profile.BaseURL == ""
	switch {
	case hasLogin && method.Chosen():
		return method.NewClient(ctx, v.Provider, opts...)
	case key == "" && c.keyOptional:
		c.keyless, key = true, "not needed"
		opts = append(opts, signpace.WithHTTPClient(&http.Client{Transport: offline{}}), signpace.WithRetryPolicy(signpace.RetryPolicy{MaxRetries: signpace.NoRetries}))
		if hasLogin && noBaseURL { // only a login would tell the base URL
			c.serverUnknown = true
			return signpace.New(v.Provider, key, append(opts, signpace.WithBaseURL("https://unknown.invalid"))...)
		}
	case hasLogin && (key == "" || noBaseURL):
		return nil, fmt.Errorf("%s needs %s; or else an access token in %s, with --base-url", v.Name, strings.Join(method.Required, ", "), keyVariable)
	case key == "":
		return nil, errors.New("set " + keyVariable + " to the vendor's API key")
	}
	if noBaseURL {
		return nil, fmt.Errorf("%s needs --base-url", v.Name)
	}
	return signpace.New(v.Provider, key, opts...)
}

// loginHelp describes the vendors' own logins, as paragraphs to append to a command's help.
func loginHelp(known vendors.List) string {
	var help strings.Builder
	for _, name := range known.Names() {
		if method, ok := login.For(name); ok {
			help.WriteString("\n\n" + method.Help + "\nOr else put an access token in " + keyVariable + ", and pass --base-url.")
		}
	}
	return help.String()
}

// offline is the transport of a client that has no key. A plan does without the answers that it would get.
type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("set " + keyVariable + " to the vendor's API key")
}

type silentRedis struct{}

func (silentRedis) Printf(context.Context, string, ...any) {}

// brief rewords a library error for the command: it drops the prefix and names the flag.
func brief(err error) string {
	return strings.NewReplacer("signpace: ", "", "Files[0]", "--file", "Job.ExceedQuota", "--exceed-quota", "RevokeLink", "--revoke-link").Replace(err.Error())
}
