package bulk

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk/internal/journal"
)

// ErrOtherServer means that a client is not for the server that a job was sent through.
var ErrOtherServer = errors.New("the job was sent through another server")

// Server is where a journal says that its job was sent.
//
// Anyone can write a journal. Before a client whose URL came from one makes a request, check it
// with [Server.HasSeen], or its key may go to a stranger.
type Server struct {
	Provider string // the name in the provider's profile
	Host     string // without the port
	BaseURL  string // empty if the journal is of format 1 or 2
	// Fixed means that the job may have mailed someone. Until then, [Run] accepts another server.
	Fixed bool

	job, client string
}

// ServerOf reads the server from the journal at path. It changes nothing. If there is no journal
// or it is empty, the error matches [fs.ErrNotExist].
func ServerOf(path string) (Server, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return Server{}, noJobError(fmt.Sprintf("the journal %q does not exist; name the one that the job was sent with", path))
	}
	j, err := journal.Open(path, true)
	if err != nil {
		return Server{}, err
	}
	defer func() { _ = j.Close() }() // nothing was written
	header := j.Header()
	if header.Name == "" {
		return Server{}, errEmpty(path)
	}
	s := Server{BaseURL: header.BaseURL, job: header.Name, client: header.Client}
	s.Provider, s.Host = header.ProviderAndHost()
	for entry, err := range j.All() {
		if err != nil {
			return Server{}, err
		}
		if entry.MayHaveMailed() && entry.SameAs == "" {
			s.Fixed = true
			break
		}
	}
	return s, nil
}

// noJobError matches [fs.ErrNotExist].
type noJobError string

func (e noJobError) Error() string { return string(e) }
func (noJobError) Unwrap() error   { return fs.ErrNotExist }

func errEmpty(path string) error {
	return noJobError(fmt.Sprintf("the journal %s is empty: it records no send", path))
}

// Check returns [ErrOtherServer] unless the provider and the base URL's host are the job's. The port
// and the path may differ, but a job that was sent over HTTPS is not followed over plain HTTP.
func (s Server) Check(provider, baseURL string) error {
	base, err := url.Parse(baseURL)
	switch {
	case err != nil || base.Host == "":
		return errors.New("the base URL must look like https://host/path")
	case provider != s.Provider || base.Hostname() != s.Host:
		return fmt.Errorf("%w: the journal belongs to %s at %s, not to %s at %s", ErrOtherServer, s.Provider, s.Host, provider, base.Hostname())
	case strings.HasPrefix(s.BaseURL, "https:") && base.Scheme != "https":
		return fmt.Errorf("%w: the journal belongs to %s, and plain HTTP would expose the key", ErrOtherServer, s.BaseURL)
	}
	return nil
}

// HasSeen reports whether the job last used the client's API key with the client's base URL. The journal
// holds a digest of both, which nobody can make without the key. That proof does not hold for a client
// made with [signpace.WithAccount], since an account's name is no secret.
func (s Server) HasSeen(client *signpace.Client) bool { return s.client == clientDigest(s.job, client) }

// clientDigest is part of the stored format.
func clientDigest(job string, client *signpace.Client) string {
	return client.AccountDigest(job + "\n" + client.Profile().BaseURL)
}

// rememberServer stores the client's base URL and key as the job's. Call it once the vendor has
// accepted them, so that a mistyped one does not replace the right one.
func rememberServer(j *journal.Journal, client *signpace.Client) error {
	header := j.Header()
	header.BaseURL, header.Client = client.Profile().BaseURL, clientDigest(header.Name, client)
	if header.BaseURL == j.Header().BaseURL && header.Client == j.Header().Client {
		return nil
	}
	return j.SaveHeader(header)
}
