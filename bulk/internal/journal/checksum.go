package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

// This file is the checksums of format 2. It is part of the stored format.

const checksumSize = 8

var errRecordChecksum = errors.New("a record does not match its checksum")

// checksum covers the key too, so that a value can't pass for that of another key.
func checksum(key, value []byte) uint64 {
	keySize := binary.BigEndian.AppendUint64(nil, uint64(len(key)))
	sum := sha256.Sum256(slices.Concat(keySize, key, value))
	return binary.BigEndian.Uint64(sum[:])
}

// wrap returns a record as it is stored: its checksum, then its JSON.
func wrap(key, text []byte) (value []byte, sum uint64) {
	sum = checksum(key, text)
	return append(binary.BigEndian.AppendUint64(nil, sum), text...), sum
}

// unwrap checks a stored record, and returns its JSON.
func unwrap(key, value []byte) (text []byte, sum uint64, err error) {
	if len(value) < checksumSize {
		return nil, 0, errRecordChecksum
	}
	sum, text = binary.BigEndian.Uint64(value), value[checksumSize:]
	if sum != checksum(key, text) {
		return nil, 0, errRecordChecksum
	}
	return text, sum, nil
}

// summary is what the journal must hold. Every transaction that changes the journal updates it.
type summary struct {
	Header uint64 // the header's checksum
	Rows   tally
}

// tally shows whether a record has gone missing, or has been replaced by an earlier form of itself.
type tally struct {
	Count uint64
	Sum   uint64 // of the records' checksums, wrapping around
}

func (t *tally) add(sum uint64)    { t.Count, t.Sum = t.Count+1, t.Sum+sum }
func (t *tally) remove(sum uint64) { t.Count, t.Sum = t.Count-1, t.Sum-sum }

func headerChecksum(text []byte) uint64 { return checksum([]byte(headerKey), text) }

func (s summary) encode() []byte {
	value, _ := binary.Append(nil, binary.BigEndian, s) // fails only for a type with no fixed size
	return value
}

func decodeSummary(value []byte) (s summary, err error) {
	if n, err := binary.Decode(value, binary.BigEndian, &s); err != nil || n != len(value) {
		return summary{}, errors.New("the summary of its checksums is missing")
	}
	return s, nil
}
