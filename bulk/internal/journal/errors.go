package journal

import (
	"errors"
	"fmt"
	"io/fs"
)

// This file is what the user is told. A new journal mails every row, and an older copy mails
// the rows that were sent since it was made, so no advice may offer either as a plain way out.

// The reasons for which a journal can't be opened.
var (
	ErrInUse   = errors.New("the journal is in use by another process")
	ErrDamaged = errors.New("the journal is damaged. Keep the file: without it, or with an older copy, people can be mailed twice. " +
		"To go on, " + sendOnlyTheRest)
)

const sendOnlyTheRest = "see at the vendor who has been mailed, remove their rows, and send only the rest as a new job"

func damaged(path string, cause error) error {
	return fmt.Errorf("%s: %w: %w", path, cause, ErrDamaged)
}

// withName adds the job's name to the advice of ErrDamaged. It is only a second guard, since
// vendors forget keys and some sends have none.
func withName(err error, name string) error {
	return fmt.Errorf("%w. Give it this job's name, %q, so that a vendor that still has the job's keys can catch a row that you miss", err, name)
}

// notAJournal is for a path that holds something else, or a journal that is damaged beyond recognition.
func notAJournal(path, cause string) error {
	return fmt.Errorf("%s can't be opened as a journal: %s. Check the path. If this was the job's journal, %s", path, cause, sendOnlyTheRest)
}

// cannotOpen is for a failure of the file system, which says nothing about the journal's content.
func cannotOpen(path string, err error) error {
	advice := "Fix that and run again with the same journal, or move the journal to a disk that you can write to"
	switch {
	case errors.Is(err, fs.ErrNotExist):
		advice = "Its folder does not exist. If the job has begun, give the path of the journal that it began with. If not, create the folder"
	case errors.Is(err, fs.ErrPermission):
		advice = "Get permission to read and write the file and its folder, and run again with the same journal"
	}
	return fmt.Errorf("%s can't be opened as a journal (%w). %s", path, err, advice)
}

func cannotWrite(err error) error {
	if errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("writing the journal: %w; fix that and run again with the same journal", err)
}
