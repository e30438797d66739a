// Package testserver starts a real PostgreSQL, PgBouncer or Redis on loopback, for one test to use,
// stop and restart. Such a test is skipped unless SIGNPACE_TEST_SERVERS is set.
package testserver

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// A Server runs until its test ends.
type Server struct {
	// URL is the server's address, which [Connect] and [OpenStore] take.
	URL string

	tb      testing.TB
	dir     string
	port    string
	command []string
	crash   os.Signal // ends the server at once, with no orderly shutdown
	ping    func(ctx context.Context, url string) error
	running *exec.Cmd
}

func newServer(tb testing.TB) *Server {
	tb.Helper()
	if os.Getenv("SIGNPACE_TEST_SERVERS") == "" {
		tb.Skip("set SIGNPACE_TEST_SERVERS=1 to run this against real servers")
	}
	// The user postgres could not enter the parent of tb.TempDir.
	dir, err := os.MkdirTemp("", "signpace-server-")
	require.NoError(tb, err)
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	s := &Server{tb: tb, dir: dir, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), crash: os.Kill}
	require.NoError(tb, listener.Close())
	tb.Cleanup(func() {
		s.Stop()
		require.NoError(tb, os.RemoveAll(dir))
	})
	return s
}

// PostgreSQL starts a new cluster with PostgreSQL's default settings, and then those given, such as
// "autovacuum_naptime=1". Its commits are durable.
func PostgreSQL(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	s := newServer(tb)
	data := filepath.Join(s.dir, "data")
	s.giveDirToPostgres()
	s.run(asPostgres(program(tb, "initdb"), "--pgdata", data, "--username", "postgres", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")...)
	s.command = asPostgres(program(tb, "postgres"), "-D", data, "-h", "127.0.0.1", "-p", s.port, "-k", "")
	for _, setting := range settings {
		s.command = append(s.command, "-c", setting)
	}
	s.URL = "postgres://postgres@127.0.0.1:" + s.port + "/postgres?sslmode=disable"
	s.crash, s.ping = syscall.SIGQUIT, pingPostgreSQL
	s.Start()
	return s
}

// PgBouncer starts a pooler in transaction mode, with two connections to postgres for all its clients.
func PgBouncer(tb testing.TB, postgres *Server) *Server {
	tb.Helper()
	s := newServer(tb)
	config := filepath.Join(s.dir, "pgbouncer.ini")
	require.NoError(tb, os.WriteFile(config, fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, postgres.port, s.port), 0o600))
	s.giveDirToPostgres()
	s.command = asPostgres(program(tb, "pgbouncer"), config)
	// By default pgx prepares named statements, which a pooler may not carry from one transaction to the next.
	s.URL = "postgres://postgres@127.0.0.1:" + s.port + "/postgres?sslmode=disable&default_query_exec_mode=exec"
	s.ping = pingPostgreSQL
	s.Start()
	return s
}

// Redis starts a server that keeps nothing on disk, unless arguments such as "--appendonly", "yes" say so.
func Redis(tb testing.TB, arguments ...string) *Server {
	tb.Helper()
	s := newServer(tb)
	s.command = append([]string{program(tb, "redis-server"), "--bind", "127.0.0.1", "--port", s.port, "--save", "", "--dir", s.dir}, arguments...)
	s.URL = "redis://127.0.0.1:" + s.port
	s.ping = pingRedis
	s.Start()
	return s
}

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start() {
	s.tb.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.tb, err)
	defer func() { _ = log.Close() }()
	command := s.newCommand(s.command)
	command.Stdout, command.Stderr = log, log
	require.NoError(s.tb, command.Start())
	s.running = command

	ctx, cancel := context.WithTimeout(s.tb.Context(), time.Minute)
	defer cancel()
	for s.ping(ctx, s.URL) != nil {
		if ctx.Err() != nil {
			output, _ := os.ReadFile(log.Name())
			s.tb.Fatalf("%v does not answer:\n%s", s.command, output)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Stop ends the server as a crash does.
func (s *Server) Stop() {
	s.tb.Helper()
	if s.running == nil {
		return
	}
	require.NoError(s.tb, s.running.Process.Signal(s.crash))
	_ = s.running.Wait() // it reports the signal
	s.running = nil
}

// Restart crashes the server, and waits until it has recovered.
func (s *Server) Restart() {
	s.tb.Helper()
	s.Stop()
	s.Start()
}

func (s *Server) newCommand(words []string) *exec.Cmd {
	command := exec.CommandContext(context.WithoutCancel(s.tb.Context()), words[0], words[1:]...) //nolint:gosec // the test's own server
	command.Dir = s.dir
	return command
}

func (s *Server) run(words ...string) {
	s.tb.Helper()
	output, err := s.newCommand(words).CombinedOutput()
	require.NoError(s.tb, err, "%s", output)
}

// program finds a server's program on the PATH, or where Debian puts it.
func program(tb testing.TB, name string) string {
	tb.Helper()
	versioned, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, versioned...) {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path
		}
	}
	tb.Fatalf("SIGNPACE_TEST_SERVERS is set, but %s is not installed", name)
	return ""
}

// asPostgres makes root run a command as the user postgres, because PostgreSQL and PgBouncer refuse
// to run as root.
func asPostgres(words ...string) []string {
	if os.Geteuid() != 0 {
		return words
	}
	return append([]string{"setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"}, words...)
}

func (s *Server) giveDirToPostgres() {
	s.tb.Helper()
	if os.Geteuid() == 0 {
		s.run("chown", "-R", "postgres", s.dir)
	}
}

func pingPostgreSQL(ctx context.Context, url string) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return db.PingContext(ctx)
}

func pingRedis(ctx context.Context, url string) error {
	options, err := redis.ParseURL(url)
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	return client.Ping(ctx).Err()
}
