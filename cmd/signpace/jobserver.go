package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
	"github.com/signpace/signpace/internal/vendors/login"
)

// This file connects to the server that a journal names. The journal may be someone else's, or the
// key in the environment may be for another server. So the key goes there only if the job has already
// used it there, or the user's own flags name that server.

// makeProviderOptional is for a command that can take the provider from its journal.
func makeProviderOptional(cmd *cobra.Command) {
	provider := cmd.Flags().Lookup("provider")
	provider.Usage += " (default the journal's)"
	delete(provider.Annotations, cobra.BashCompOneRequiredFlag)
}

// connectToJob is connect with the journal's provider, base URL and test mode as the defaults.
func (c *connection) connectToJob(ctx context.Context, server bulk.Server, opts ...signpace.Option) (*signpace.Client, func(), error) {
	namedProvider, namedURL := c.provider != "", c.baseURL != ""
	profile, err := c.adoptProvider(server)
	if err != nil {
		return nil, nil, err
	}
	method, hasLogin := login.For(c.provider)
	loggingIn := hasLogin && method.Chosen()
	switch {
	case namedURL:
		err = server.Check(profile.Name, c.baseURL)
	case loggingIn: // the token goes only where the vendor's own login says
	case server.BaseURL != "":
		c.baseURL = server.BaseURL
	case server.Check(profile.Name, profile.BaseURL) != nil:
		err = fmt.Errorf("the journal is of an earlier format, and has only the host %s; pass the --base-url that the job was sent with", server.Host)
	}
	if err != nil {
		return nil, nil, err
	}

	client, release, err := c.connect(ctx, opts...)
	if err != nil {
		return nil, nil, err
	}
	switch baseURL := client.Profile().BaseURL; {
	case namedURL, c.keyless:
	case loggingIn && baseURL != cmp.Or(server.BaseURL, baseURL):
		err = fmt.Errorf("the job was sent through %s, and this login leads to %s; log in to the job's server and account, or pass --base-url", server.BaseURL, baseURL)
	case loggingIn, server.HasSeen(client), namedProvider && baseURL == profile.BaseURL:
	case baseURL == profile.BaseURL:
		err = unseenKey(baseURL, "--provider "+c.provider)
	default:
		err = unseenKey(baseURL, "that URL as --base-url")
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}

func unseenKey(baseURL, flag string) error {
	return fmt.Errorf("the journal names the server %s, and does not show that the key in %s has been used there, so no request was made; "+
		"set the job's key or, if this key is meant for that server, pass %s", baseURL, keyVariable, flag)
}

// adoptProvider sets the provider and the test mode to the job's, unless the flags name others.
func (c *connection) adoptProvider(server bulk.Server) (signpace.Profile, error) {
	for _, v := range c.known {
		for testMode, provider := range map[bool]signpace.Provider{false: v.Provider, true: v.InTestMode} {
			if provider == nil {
				continue
			}
			profile, _ := provider.Profile() // signpace.New reports its error
			switch {
			case profile.Name != server.Provider:
				continue
			case c.provider != "" && c.provider != v.Name:
				return profile, fmt.Errorf("%w: the journal belongs to %s, not to %s", bulk.ErrOtherServer, v.Name, c.provider)
			case c.testMode && !testMode:
				return profile, fmt.Errorf("%w: the journal belongs to %s, and not to its test mode", bulk.ErrOtherServer, v.Name)
			}
			c.provider, c.testMode = v.Name, testMode
			return profile, nil
		}
	}
	return signpace.Profile{}, fmt.Errorf("the journal belongs to the provider %q, which this command does not have", server.Provider)
}

// connectToSend connects for a job that may have begun. Only a command with no --provider takes the
// journal's server. With one, a missing --base-url or --test-mode means the real service, and a
// rehearsal's journal must not pass for the real job's.
func (c *connection) connectToSend(ctx context.Context, journal string, opts ...signpace.Option) (*signpace.Client, func(), error) {
	server, err := bulk.ServerOf(journal)
	switch isNew := errors.Is(err, fs.ErrNotExist); {
	case isNew && c.provider == "":
		return nil, nil, errors.New(`required flag(s) "provider" not set; only a job that has begun needs none`)
	case isNew:
	case err != nil:
		return nil, nil, err
	case c.provider == "":
		return c.connectToJob(ctx, server, opts...)
	}
	client, release, err := c.connect(ctx, opts...)
	if err != nil || !server.Fixed || c.serverUnknown {
		return client, release, err
	}
	if err := server.Check(client.Profile().Name, client.Profile().BaseURL); err != nil {
		release()
		return nil, nil, err
	}
	return client, release, nil
}
