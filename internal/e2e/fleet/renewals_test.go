package fleet_test

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/internal/e2e/testserver"
	"github.com/signpace/signpace/oauth"
	"github.com/signpace/signpace/provider/dropboxsign"
	"github.com/signpace/signpace/signpacetest"
)

// loginJobVariable holds a process's loginJob, as JSON.
const loginJobVariable = "SIGNPACE_FLEET_LOGIN_JOB"

// loginJob says where a process finds the store, the app's database and the OAuth server.
type loginJob struct{ StoreURL, DatabaseURL, AuthURL string }

// The mock revokes the login if a refresh token comes twice. In each round it ends the access token,
// and all four processes then make their calls at the same moment.
func TestFourProcessesKeepOneRefreshTokenAlive(t *testing.T) {
	const processes, renewals = 4, 100
	servers := map[string]func(*testing.T) loginJob{
		"PostgreSQL": func(t *testing.T) loginJob {
			url := testserver.PostgreSQL(t).URL
			return loginJob{StoreURL: url, DatabaseURL: url}
		},
		"Redis": func(t *testing.T) loginJob {
			return loginJob{StoreURL: testserver.Redis(t).URL, DatabaseURL: testserver.SQLite(t) + "?_pragma=busy_timeout(5000)"}
		},
	}
	for name, startServers := range servers {
		t.Run(name, func(t *testing.T) {
			j := startServers(t)
			_, vendor := signpacetest.New(t, signpacetest.Config{Vendor: signpacetest.DropboxSign, Loopback: true, Limit: 1_000_000})
			j.AuthURL = vendor.AuthURL()
			account := vendor.AddAccount()
			saveFirstLogin(t, j, vendor, account)
			vendor.Expect(t, signpacetest.Fault{Match: "/oauth/token", Rate: 1, Delay: 100 * time.Millisecond})
			var fleet []caller
			for range processes {
				fleet = append(fleet, startCaller(t, j))
			}
			callTogether(t, fleet)

			start, slowest := time.Now(), time.Duration(0)
			for range renewals {
				account.ExpireAccessTokens()
				slowest = max(slowest, callTogether(t, fleet))
			}
			t.Logf("%d renewals in %.1f s; the slowest round took %.2f s", vendor.Renewals(), time.Since(start).Seconds(), slowest.Seconds())
			assert.Equal(t, renewals, vendor.Renewals())
		})
	}
}

func newApp(t *testing.T, j loginJob) *oauth.App {
	t.Helper()
	app, err := oauth.New(oauth.Config{
		Server: dropboxsign.OAuthServer(j.AuthURL), ClientID: "app", ClientSecret: signpacetest.ClientSecret, RedirectURL: "http://127.0.0.1/connected",
	})
	require.NoError(t, err)
	return app
}

func saveFirstLogin(t *testing.T, j loginJob, vendor *signpacetest.Server, account *signpacetest.Account) {
	t.Helper()
	app := newApp(t, j)
	address, state := app.ConsentURL()
	back, err := vendor.Consent(address, account)
	require.NoError(t, err)
	login, err := app.Exchange(t.Context(), back.Query(), state)
	require.NoError(t, err)
	db := testserver.Connect(t, j.DatabaseURL)
	_, err = db.ExecContext(t.Context(), `CREATE TABLE customer (login text)`)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), `INSERT INTO customer VALUES ($1)`, login)
	require.NoError(t, err)
}

func loginIn(db *sql.DB) oauth.Storage {
	return oauth.Storage{
		Load: func(ctx context.Context) (login oauth.Login, err error) {
			err = db.QueryRowContext(ctx, `SELECT login FROM customer`).Scan(&login)
			return login, err
		},
		Save: func(ctx context.Context, login oauth.Login) error {
			_, err := db.ExecContext(ctx, `UPDATE customer SET login = $1`, login)
			return err
		},
	}
}

// TestOneCaller is the program of a caller. For each line of its input it makes a call, and prints the error.
func TestOneCaller(t *testing.T) {
	if os.Getenv(loginJobVariable) == "" {
		t.Skip("only another test runs this")
	}
	var j loginJob
	require.NoError(t, json.Unmarshal([]byte(os.Getenv(loginJobVariable)), &j))
	tenants, err := signpace.NewTenants(dropboxsign.New(), signpace.WithStore(testserver.OpenStore(t, j.StoreURL)))
	require.NoError(t, err)
	client, err := newApp(t, j).Client(t.Context(), tenants, loginIn(testserver.Connect(t, j.DatabaseURL)))
	require.NoError(t, err)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(client.Do(t.Context(), http.MethodGet, "/account", nil, nil))
	}
}

// caller is a process that makes a call when it is told to.
type caller struct {
	input  io.Writer
	output *bufio.Reader
}

func startCaller(t *testing.T, j loginJob) caller {
	t.Helper()
	encoded, err := json.Marshal(j)
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOneCaller$")
	command.Env, command.Stderr = append(os.Environ(), loginJobVariable+"="+string(encoded)), t.Output()
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of the test's context has killed it
	return caller{input, bufio.NewReader(output)}
}

// callTogether has each process make one call, which must succeed, and returns how long that took.
func callTogether(t *testing.T, fleet []caller) time.Duration {
	t.Helper()
	results := make([]string, len(fleet))
	took := testkit.Drive(len(fleet), len(fleet), func(n int) {
		_, _ = fmt.Fprintln(fleet[n].input) // if the process has ended, its output says why
		results[n], _ = fleet[n].output.ReadString('\n')
	})
	for _, result := range results {
		require.Equal(t, "<nil>\n", result)
	}
	return took
}
