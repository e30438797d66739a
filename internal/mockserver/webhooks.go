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

// QueueJSONWebhook is [Server.QueueWebhook] for a JSON body. headers gets the encoded body, so that it
// can sign it.
func (s *Server) QueueJSONWebhook(body Object, headers func(body []byte) http.Header) {
	encoded, _ := json.Marshal(body) // only plain values get here
	s.QueueWebhook(headers(encoded), encoded)
}

// QueueWebhook queues a webhook, which the server delivers after it releases its lock.
func (s *Server) QueueWebhook(header http.Header, body []byte) {
	s.webhooks = append(s.webhooks, webhook{header, body})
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
			s.Config.Webhook.ServeHTTP(answer, req)
			if answer.Code < http.StatusMultipleChoices && strings.Contains(answer.Body.String(), s.model.WebhookReply) {
				break
			}
		}
	}
}
