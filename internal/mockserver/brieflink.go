package mockserver

import (
	"errors"
	"time"
)

// briefLink is a signing link that a vendor issues on request, and that lasts a short while.
type briefLink struct {
	expires   time.Time
	singleUse bool
	returnURL string

	token   string // of the recipient's lasting link, so that it stops working when that does
	visited bool
}

// issueLink returns the URL of a new brief link for r.
func (s *Server) issueLink(r *recipient, link briefLink) string {
	link.token = r.token()
	token := s.uuid()
	s.briefLinks[token] = &link
	return "http://" + s.host + signingPath + token
}

// visit records that the link's page was opened. l is nil for a lasting link.
func (l *briefLink) visit() error {
	switch {
	case l == nil:
		return nil
	case l.singleUse && l.visited:
		return errors.New("the signing link opens only once")
	}
	l.visited = true
	return nil
}
