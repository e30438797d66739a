package mockserver

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
)

const deliveryAttempts = 3

type webhook struct {
	header http.Header
	body   []byte
}

// queueWebhook holds a delivery until the lock is released.
func (s *Server) queueWebhook(body object, headers func(body []byte) http.Header) {
	encoded, _ := json.Marshal(body) // only plain values get here
	s.webhooks = append(s.webhooks, webhook{headers(encoded), encoded})
}

func (s *Server) takeWebhooks() []webhook {
	hooks := s.webhooks
	s.webhooks = nil
	return hooks
}

func (s *Server) deliver(hooks []webhook) {
	for _, hook := range hooks {
		for range deliveryAttempts {
			req := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", bytes.NewReader(hook.body))
			req.Header.Set("Content-Type", "application/json")
			maps.Copy(req.Header, hook.header)
			answer := httptest.NewRecorder()
			s.cfg.Webhook.ServeHTTP(answer, req)
			if answer.Code < http.StatusMultipleChoices && strings.Contains(answer.Body.String(), s.model.webhookReply) {
				break
			}
		}
	}
}
