package dropboxsign_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (a *account) connectThrough(between transport) *signpace.Client {
	client, err := signpace.New(dropboxsign.New(), a.Key(),
		signpace.WithBaseURL(a.BaseURL()), signpace.WithHTTPClient(&http.Client{Transport: between}), signpace.WithStore(newStore()))
	require.NoError(a.t, err)
	return client
}

func withLabel(label string) signpacetest.Template {
	return signpacetest.Template{Slots: []string{"Hire"}, Labels: []string{label}}
}

func salaryFor(templateID, email string) signpace.TemplateSendParams {
	return signpace.TemplateSendParams{
		TemplateID: templateID, Recipients: []signpace.TemplateRecipient{{Slot: "Hire", Email: email}}, Values: map[string]string{"Salary": "100"},
	}
}

func TestAFieldThatIsRenamedAsTheRequestLeavesFailsTheSend(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		id := a.AddTemplate(withLabel("Salary"))
		client := a.connectThrough(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPost {
				a.ChangeTemplate(id, withLabel("Pay"))
			}
			return a.Transport().RoundTrip(req)
		})
		for range 2 { // a repeat must not turn it into a success
			_, err := client.Templates.Send(t.Context(), salaryFor(id, ada), signpace.WithIdempotencyKey("k"))
			require.ErrorIs(t, err, signpace.ErrValueDropped)
			require.ErrorIs(t, err, signpace.ErrOutcomeUnknown)
			assert.Equal(t, `Values["Salary"]`, asError(t, err).Field)
			assert.Equal(t, signpace.StatusPending, a.settled(asError(t, err).EnvelopeID).Status)
			step, _ := signpace.NextStep(err)
			assert.Equal(t, signpace.StepGiveUp, step)
		}
		assert.Equal(t, []string{ada}, a.mailed())
	})
}

func TestSendsThatWaitForTheirTurnNoticeARenamedField(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		id := a.AddTemplate(withLabel("Salary"))
		var sends sync.WaitGroup
		var refused atomic.Int32
		for i := range 40 { // more than the tier lets go in the first 20 seconds
			sends.Go(func() {
				env, err := a.client.Templates.Send(t.Context(), salaryFor(id, strconv.Itoa(i)+ada))
				switch {
				case err == nil:
					assert.Equal(t, map[string]string{"Salary": "100"}, a.Values(env.ID))
				case errors.Is(err, signpace.ErrInvalidRequest):
					refused.Add(1)
				default:
					assert.ErrorIs(t, err, signpace.ErrValueDropped)
				}
			})
		}
		time.Sleep(15 * time.Second)
		a.ChangeTemplate(id, withLabel("Pay"))
		time.Sleep(6 * time.Second) // every read from before the edit is now too old
		mailed := len(a.mailed())
		sends.Wait()
		assert.Len(t, a.mailed(), mailed)
		assert.Positive(t, refused.Load())
	})
}

func TestSendsThatStartTogetherShareTheirReadOfTheAccount(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		var reads atomic.Int32
		client := a.connectThrough(func(req *http.Request) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/account") {
				reads.Add(1)
			}
			return a.Transport().RoundTrip(req)
		})
		var sends sync.WaitGroup
		for i := range 20 {
			sends.Go(func() {
				_, err := client.Envelopes.Send(t.Context(), offer(ada), signpace.WithIdempotencyKey(strconv.Itoa(i)))
				assert.NoError(t, err)
			})
		}
		sends.Wait()
		assert.EqualValues(t, 1, reads.Load())
	})
}

// The vendor's editor renames the merge field, and leaves the form in the template's metadata as it was.
func TestAFieldFromCodeThatWasRenamedIsRefused(t *testing.T) {
	onEachMock(t, signpacetest.Config{}, func(t *testing.T, a *account) {
		params := offerTemplate()
		params.Slots = params.Slots[:1]
		created, err := a.client.Templates.Create(t.Context(), params)
		require.NoError(t, err)
		client := a.connectThrough(func(req *http.Request) (*http.Response, error) {
			resp, err := a.Transport().RoundTrip(req)
			if err != nil || !strings.Contains(req.URL.Path, "/template/") {
				return resp, err
			}
			body, err := io.ReadAll(resp.Body)
			resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(`"Salary"`), []byte(`"Income"`))))
			return resp, err
		})
		_, err = client.Templates.Send(t.Context(), salaryFor(created.ID, ada))
		require.ErrorContains(t, err, `no field labelled "Salary", only ["City" "Income"]`)
		assert.Empty(t, a.mailed())
	})
}
