// Package sendonce tests the promise that nobody is invited twice. It holds only tests, and they
// use only the public API and the mock.
//
// faults_test.go and race_test.go make many sends under random faults, from one process and from two.
//
// The simulation draws whole histories from seeds, plays them in virtual time, and judges each by
// the mock's outbox. plan_test.go says what a history holds and what is left out, and judge_test.go
// has the rules.
//
//	go test -v -run Histories                              # a quick size
//	SIGNPACE_FULL_SIZE=1 go test -v -timeout 0 -run Histories  # 100,000 on each mock
//	go test -run 'Histories/^docusign$' -histories 5000
//	go test -run 'Histories/^docusign$' -seed 1234         # one history, printed
package sendonce
