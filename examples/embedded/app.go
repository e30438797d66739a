package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"log"
	"net/http"
	"sync"

	"github.com/signpace/signpace"
)

// app has people sign a contract without leaving the browser. It keeps its contracts in memory.
type app struct {
	client *signpace.Client
	url    string // where browsers reach the app
	pdf    signpace.File

	mu        sync.Mutex
	contracts map[string]contract
}

type contract struct {
	envelopeID, signerID string
	signed               bool
}

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method="post" action="/contracts"><label>Email <input name="email" type="email" required></label> <button>Start</button></form>`)
	})
	mux.HandleFunc("POST /contracts", a.create)
	mux.HandleFunc("GET /contracts/{id}", a.show)
	mux.HandleFunc("POST /contracts/{id}/sign", a.sign)
	return mux
}

// create sends the envelope, and the vendor mails no invitation.
func (a *app) create(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	id := rand.Text()
	env, err := a.client.Envelopes.Send(r.Context(), signpace.SendParams{
		Files:     []signpace.File{a.pdf},
		Signers:   []signpace.Signer{{Email: r.FormValue("email")}},
		InApp:     true,
		ReturnURL: a.url + "/contracts/" + id,
		Reference: id,
	})
	if err != nil {
		fail(w, err)
		return
	}
	a.mu.Lock()
	a.contracts[id] = contract{envelopeID: env.ID, signerID: env.Recipients[0].ID}
	a.mu.Unlock()
	http.Redirect(w, r, "/contracts/"+id, http.StatusSeeOther)
}

// sign gets the link when the signer clicks, because at some vendors it lasts only minutes.
// Whoever has the link can sign, so a real app first checks that its user is the signer.
func (a *app) sign(w http.ResponseWriter, r *http.Request) {
	c, found := a.contract(r.PathValue("id"))
	if !found {
		http.NotFound(w, r)
		return
	}
	link, err := a.client.Envelopes.SigningLink(r.Context(), c.envelopeID, c.signerID)
	if err != nil {
		fail(w, err)
		return
	}
	http.Redirect(w, r, link.URL, http.StatusSeeOther)
}

// show is also the return page. Anyone can visit it, so it only shows what the webhook has recorded.
func (a *app) show(w http.ResponseWriter, r *http.Request) {
	c, found := a.contract(r.PathValue("id"))
	switch {
	case !found:
		http.NotFound(w, r)
	case c.signed:
		page(w, "<p>Signed. Thank you.</p>")
	default:
		page(w, `<p>Waiting for your signature. If you have just signed, reload in a moment.</p>
<form method="post" action="`+html.EscapeString(r.URL.Path)+`/sign"><button>Sign</button></form>`)
	}
}

// onEvent records a signature. A repeated delivery changes nothing.
func (a *app) onEvent(_ context.Context, event *signpace.WebhookEvent) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, found := a.contracts[event.Reference]
	if found && event.Type == signpace.WebhookCompleted {
		c.signed = true
		a.contracts[event.Reference] = c
	}
	return nil
}

func (a *app) contract(id string) (contract, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, found := a.contracts[id]
	return c, found
}

func page(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprint(w, "<!doctype html><title>Contract</title>", body)
}

func fail(w http.ResponseWriter, err error) {
	log.Print(err)
	if errors.Is(err, signpace.ErrInvalidRequest) {
		http.Error(w, "The address is not valid, or the contract can no longer be signed.", http.StatusBadRequest)
		return
	}
	http.Error(w, "The signing service failed. Try again later.", http.StatusBadGateway)
}
