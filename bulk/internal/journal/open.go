package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Open opens the journal at path, and makes it if there is none. It checks the whole file first, and
// leaves a damaged one as it is. A journal of an earlier version is migrated in one transaction.
//
// With readOnly it changes nothing: a journal that does not exist is then empty, as is the one at the empty path.
func Open(path string, readOnly bool) (*Journal, error) {
	start, err := readStart(path, readOnly)
	if err != nil {
		return nil, err
	}
	missing := missingFromCreation(start)
	switch isNew := len(start) == 0 || len(missing) > 0; {
	case isNew && readOnly:
		return &Journal{readOnly: true}, nil
	case isNew:
		// The user may have made the empty file, readable by all. There may be none, and some file systems have no modes.
		_ = os.Chmod(path, 0o600)
		if err := finishCreation(path, missing); err != nil {
			return nil, cannotOpen(path, err)
		}
		return openToWrite(path)
	}
	checked, err := openToRead(path, start)
	if err != nil || readOnly {
		return checked, err
	}
	_ = checked.Close() // nothing was written
	return openToWrite(path)
}

// readStart returns as many of the file's first bytes as a blank database has, and none if there is no file.
func readStart(path string, readOnly bool) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, cannotOpen(path, err)
	case info.IsDir():
		return nil, notAJournal(path, "it is a folder")
	case info.Size() == 0 && readOnly: // such as /dev/null
		return nil, nil
	case !info.Mode().IsRegular():
		return nil, notAJournal(path, "it is not a regular file")
	}
	file, err := os.Open(path) //nolint:gosec // the user names the journal
	if err != nil {
		return nil, cannotOpen(path, err)
	}
	defer func() { _ = file.Close() }() // nothing was written
	start, err := io.ReadAll(io.LimitReader(file, int64(len(blankDatabase()))))
	if err != nil {
		return nil, cannotOpen(path, err)
	}
	return start, nil
}

// missingFromCreation returns the rest of a blank database, if the file is the start of one. A full disk or a
// kill leaves such a file. A used journal that was cut short differs, since its first transaction rewrote the first meta page.
func missingFromCreation(start []byte) []byte {
	missing, isStart := bytes.CutPrefix(blankDatabase(), start)
	if !isStart || len(start) < metaSize {
		return nil
	}
	return missing
}

// finishCreation appends what is missing. That needs no lock: if another process has got ahead and
// is using the journal, the bytes land after its last page, where they do no harm.
func finishCreation(path string, missing []byte) error {
	if len(missing) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) //nolint:gosec // the user names the journal
	if err != nil {
		return err
	}
	_, err = file.Write(missing)
	return errors.Join(err, file.Close())
}

// openToRead locks the file and verifies it. When it opens a file only to read, bbolt
// touches nothing but the two meta pages until the first transaction.
func openToRead(path string, start []byte) (*Journal, error) {
	var file *os.File
	db, err := bolt.Open(path, 0, &bolt.Options{Timeout: time.Nanosecond, ReadOnly: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode) //nolint:gosec // the user names the journal
			return file, err
		}})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
	case fromSystem || errors.Is(err, bolterrors.ErrTimeout):
		return nil, openError(path, err)
	case hasMagic(start):
		return nil, damaged(path, errors.New("its first pages are cut short or not valid"))
	default:
		return nil, notAJournal(path, "it is another kind of file")
	}
	j := &Journal{db: db, readOnly: true}
	err = verify(path, file)
	if err == nil {
		err = j.loadHeader()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return j, nil
}

// openToWrite opens a file that is new or has been verified. It reads the header again, since
// another process may have had the file in between.
func openToWrite(path string) (*Journal, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Nanosecond})
	if err != nil {
		return nil, openError(path, err)
	}
	db.MaxBatchDelay = time.Millisecond
	j := &Journal{db: db}
	if err := j.loadHeader(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if j.header.Name == "" {
		syncFolder(path)
	}
	if err := j.upgrade(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return j, nil
}

// upgrade brings a journal of an earlier version to the current one.
func (j *Journal) upgrade() error {
	switch {
	case j.version1:
		j.header.Version, j.version1 = formatVersion, false
		if err := j.db.Update(func(tx *bolt.Tx) error { return migrate(tx, j.header) }); err != nil {
			return cannotWrite(err)
		}
	case j.header.Name != "" && j.header.Version < formatVersion:
		return j.SaveHeader(j.header)
	}
	return nil
}

func openError(path string, err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s: %w", path, ErrInUse)
	}
	return cannotOpen(path, err)
}

func (j *Journal) loadHeader() error {
	return j.db.View(func(tx *bolt.Tx) error {
		job := tx.Bucket([]byte(jobBucket))
		if job == nil {
			return nil
		}
		if err := json.Unmarshal(job.Get([]byte(headerKey)), &j.header); err != nil {
			return damaged(j.db.Path(), err)
		}
		j.version1 = j.header.Version == 1
		return nil
	})
}

// syncFolder keeps a power cut from losing a new file, and with it who was mailed.
// Windows and some file systems can't do it.
func syncFolder(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
