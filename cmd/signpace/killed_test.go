package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signpace/signpace/internal/e2e/testkit"
	"github.com/signpace/signpace/signpacetest"
)

const (
	leaver    = "leaver@example.com" // a manager who is replaced
	successor = "successor@example.com"
	slowLead  = "lead@example.com" // a manager who is reminded
)

// offer is a row of the killed job. What becomes of it depends on its number.
type offer struct {
	number          int
	manager, salary string
}

func (o offer) id() string       { return fmt.Sprint("A-", o.number) }
func (o offer) employee() string { return fmt.Sprintf("signer%d@example.com", o.number) }
func (o offer) desk() string     { return fmt.Sprint("Desk ", o.number) }
func (o offer) declined() bool   { return o.number%10 == 1 }
func (o offer) cancelled() bool  { return o.number%10 == 2 }
func (o offer) signsLate() bool  { return o.number%10 == 3 }

// killedJob runs commands in processes of their own, and kills them while they work.
type killedJob struct {
	job
	offers []offer
	random *rand.Rand
	kills  int
}

func (k *killedJob) writeSheet() {
	sheet := "id,email,name,email2,name2,Pay\n"
	for _, n := range k.random.Perm(len(k.offers)) {
		o := k.offers[n]
		sheet += fmt.Sprintf("%s,%s,Signer %d,%s,Manager,%s\n", o.id(), o.employee(), n, o.manager, o.salary)
	}
	k.write(sheet)
}

// run starts a command, and kills it once the vendor has had that many requests from it. With none, it lets it end.
func (k *killedJob) run(requests int, args []string) (output string, err error) {
	var out bytes.Buffer
	cmd := exec.CommandContext(k.t.Context(), os.Args[0], append(args, "--journal", k.path("run.db"))...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asCommand+"=1"), &out, &out
	before := k.vendor.Stats().Requests
	require.NoError(k.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for requests > 0 && len(ended) == 0 && k.vendor.Stats().Requests < before+requests {
		time.Sleep(time.Millisecond)
	}
	if requests > 0 {
		_ = cmd.Process.Kill() // it may have ended, which does not count as a kill
	}
	err = <-ended
	if !cmd.ProcessState.Exited() {
		k.kills++
	}
	return out.String(), err
}

// survive kills a command several times, each after some more requests than it needs to get to its work, and then lets it finish.
func (k *killedJob) survive(kills, toGetToWork int, args ...string) {
	k.t.Helper()
	for range testkit.Sized(1, kills) {
		_, _ = k.run(testkit.Sized(1, toGetToWork+5)+k.random.IntN(testkit.Sized(2, 20)), args)
	}
	out, err := k.run(0, args)
	if err != nil && args[0] == "bulk" && k.provider == "dropboxsign" {
		// A kill between the journal's record and the request leaves a doubt that only the user can end.
		k.t.Log(strings.Count(out, "it may have been sent"), "rows needed --resend-unknown")
		out, err = k.run(0, append(args, "--resend-unknown"))
	}
	require.NoError(k.t, err, "%s: %s", args[0], out)
}

// envelopes returns the envelope of each address's latest mail.
func (k *killedJob) envelopes() map[string]string {
	latest := map[string]string{}
	for _, mail := range k.vendor.Outbox() {
		latest[mail.To] = mail.EnvelopeID
	}
	return latest
}

// choose returns the flag with each chosen offer's id.
func (k *killedJob) choose(flag string, chosen func(offer) bool) (args []string) {
	for _, o := range k.offers {
		if chosen(o) {
			args = append(args, flag, o.id())
		}
	}
	return args
}

// readsFor is how many requests it takes to read that many envelopes, give or take a few.
func (k *killedJob) readsFor(envelopes int) int {
	if k.provider == "dropboxsign" {
		return envelopes
	}
	return 0
}

func TestAFormKilledFifteenTimesAcrossAllCommandsInvitesEveryoneOnce(t *testing.T) {
	t.Parallel()
	vendors := []signpacetest.Vendor{signpacetest.Documenso, signpacetest.Docusign, signpacetest.DropboxSign}
	for _, vendor := range vendors[:testkit.Sized(1, len(vendors))] { // the others' delays take minutes on the real clock
		t.Run(string(vendor), func(t *testing.T) {
			k := &killedJob{job: newJob(t, signpacetest.Config{Vendor: vendor, Limit: 100_000, Latency: 10 * time.Millisecond}), random: rand.New(rand.NewPCG(1, 2))}
			for n := range testkit.Sized(5, 500) {
				k.offers = append(k.offers, offer{n, fmt.Sprintf("manager%d@example.com", n%7), fmt.Sprint(40_000 + n)})
				switch n % 20 {
				case 0, 1, 3: // by the time of the change: their turn, declined, and not yet their turn
					k.offers[n].manager = leaver
				case 4, 14:
					k.offers[n].manager = slowLead
				}
			}
			k.sendAndRepair()
			k.checkMail()
			k.checkResults()
			t.Log(k.kills, "kills")
			assert.GreaterOrEqual(t, k.kills, testkit.Sized(1, 15))
		})
	}
}

func (k *killedJob) sendAndRepair() {
	require.NoError(k.t, os.WriteFile(k.path("fields.csv"), []byte("signer,type,label,page,x,y,width,height,value\n"+
		"1,signature,,1,10,70,20,5,\n1,text,Salary,1,10,20,20,5,{Pay}\n1,text,Desk,1,10,30,20,5,\n2,signature,,1,50,70,20,5,\n"), 0o600))
	send := []string{"bulk", k.path("people.csv"), "--file", samplePDF, "--fields", k.path("fields.csv"), "--sequential", "--yes"}
	k.writeSheet()
	k.survive(4, 40, slices.Concat(send, []string{"--provider", k.provider, "--base-url", k.vendor.BaseURL()})...)

	sign := func(o offer, envelope string) {
		require.NoError(k.t, k.vendor.SignWith(envelope, o.employee(), map[string]string{"Desk": o.desk()}))
	}
	first := k.envelopes()
	for _, o := range k.offers {
		switch {
		case o.declined():
			require.NoError(k.t, k.vendor.Decline(first[o.employee()], o.employee()))
		case !o.cancelled() && !o.signsLate():
			sign(o, first[o.employee()])
		}
	}
	tenth := len(k.offers) / 10
	k.survive(2, k.readsFor(tenth*2/3), "remind", "--signer", slowLead, "--yes")
	k.survive(2, k.readsFor(tenth*3/2)+10, "correct", "--signer", leaver, "--email", successor, "--yes")
	k.survive(2, k.readsFor(tenth), append([]string{"cancel", "--yes"}, k.choose("--row", offer.cancelled)...)...)
	k.awaitCancellations()

	again := func(o offer) bool { return o.declined() || o.cancelled() }
	for n, o := range k.offers {
		k.offers[n].manager = strings.Replace(o.manager, leaver, successor, 1)
		if again(o) {
			k.offers[n].salary = fmt.Sprint(50_000 + n)
		}
	}
	k.writeSheet()
	resend := slices.Concat(send, k.choose("--resend", again))
	k.survive(2, k.readsFor(2*tenth)+20, resend...)
	out, err := k.run(0, resend) // which must mail nobody
	require.NoError(k.t, err, out)

	latest := k.envelopes()
	for _, o := range k.offers {
		if again(o) || o.signsLate() {
			sign(o, latest[o.employee()])
		}
		require.NoError(k.t, k.vendor.Sign(latest[o.employee()], o.manager))
	}
	k.survive(2, 0, "status", "--values", k.path("values.csv"))
	k.survive(1, 20, "download", "--to", k.path("signed"))
}

// awaitCancellations waits for a vendor that cancels in the background.
func (k *killedJob) awaitCancellations() {
	if k.provider == "dropboxsign" {
		time.Sleep(time.Second)
	}
}

// checkMail expects one invitation for each signer of each envelope whose turn came, and no second reminder.
func (k *killedJob) checkMail() {
	invited, want := map[string]int{}, map[string]int{}
	for _, o := range k.offers {
		want[o.employee()]++
		want[o.manager]++
		switch {
		case o.declined(), o.cancelled():
			want[o.employee()]++
		case o.manager == successor && !o.signsLate():
			want[leaver]++
		}
	}
	seen := map[signpacetest.Mail]bool{}
	for _, mail := range k.vendor.Outbox() {
		assert.False(k.t, seen[mail], "%+v went out twice", mail)
		seen[mail] = true
		if !mail.Reminder || mail.To != slowLead { // Documenso invites a corrected address with a reminder
			invited[mail.To]++
		}
	}
	assert.Equal(k.t, want, invited)
}

func (k *killedJob) checkResults() {
	lines, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(k.read("values.csv"), "\ufeff"))).ReadAll()
	require.NoError(k.t, err)
	var got, want [][]string
	for _, line := range lines[1:] {
		var cells []string
		for _, title := range []string{"id", "status", "email", "Salary", "Desk"} {
			require.Contains(k.t, lines[0], title)
			cells = append(cells, line[slices.Index(lines[0], title)])
		}
		got = append(got, cells)
	}
	for _, o := range k.offers {
		want = append(want, []string{o.id(), "completed", o.employee() + " | " + o.manager, o.salary, o.desk()})
	}
	assert.ElementsMatch(k.t, want, got)

	files, err := os.ReadDir(k.path("signed"))
	require.NoError(k.t, err)
	assert.Len(k.t, files, len(k.offers))
}
