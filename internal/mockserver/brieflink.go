package mockserver

import (
	"errors"
	"time"
)

// BriefLink is a signing link that a vendor issues on request, and that lasts a short while.
type BriefLink struct {
	Expires   time.Time
	SingleUse bool
	ReturnURL string

	token   string // of the recipient's mailed link; revoking that link ends this one too
	visited bool
}

// IssueBriefLink returns the URL of a new brief link for r.
func (s *Server) IssueBriefLink(r *Recipient, link BriefLink) string {
	link.token = r.Token()
	token := s.NewUUID()
	s.briefLinks[token] = &link
	return "http://" + s.host + signingPath + token
}

// visit records that the link's page was opened. l is nil for a lasting link.
func (l *BriefLink) visit() error {
	switch {
	case l == nil:
		return nil
	case l.SingleUse && l.visited:
		return errors.New("the signing link opens only once")
	}
	l.visited = true
	return nil
}
