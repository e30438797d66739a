package docusign

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
)

const (
	// mostKept is how much of a delivery is held in memory.
	mostKept = 1 << 20
	// longestText is the longest string that a larger delivery keeps. The fields that make an event are far shorter.
	longestText = 4 << 10
)

// readAbridged reads a delivery to its end. One of up to mostKept bytes is returned whole. A larger
// one has documents in it, as base64, and is returned with its long strings emptied.
func readAbridged(body io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(body, mostKept+1))
	if err != nil || len(start) <= mostKept {
		return start, err
	}
	return emptyLongStrings(bufio.NewReader(io.MultiReader(bytes.NewReader(start), body)))
}

// emptyLongStrings scans the JSON itself, because encoding/json holds each string in memory whole.
func emptyLongStrings(in io.ByteReader) ([]byte, error) {
	var (
		kept              []byte
		inString, escaped bool
		length            int // of the current string, so far
	)
	for len(kept) <= mostKept {
		c, err := in.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return kept, nil
		case err != nil:
			return nil, err
		case !inString:
			inString, length = c == '"', 0
			kept = append(kept, c)
		case c == '"' && !escaped:
			if length > longestText {
				kept = kept[:len(kept)-longestText]
			}
			inString = false
			kept = append(kept, c)
		default:
			escaped = c == '\\' && !escaped
			length++
			if length <= longestText {
				kept = append(kept, c)
			}
		}
	}
	return nil, &http.MaxBytesError{Limit: mostKept}
}
