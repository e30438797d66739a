package replybody

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// MaxPeek is the largest body that [Peek] returns, before and after it is decompressed.
const MaxPeek = 8 << 10

// firstRead is the room for the start of a body. Most refusals fit in it.
const firstRead = 512

// Peek returns the body of resp, decompressed, if it is small and all of it arrives within patience.
// Otherwise it returns nil. Either way resp.Body then reads as if nobody had touched it.
//
// A patience of zero waits for as long as the body takes. If ruledOut is not nil, Peek gives up as
// soon as that returns true for the start of the body.
func Peek(resp *http.Response, patience time.Duration, ruledOut func(start []byte) bool) []byte {
	if resp.Body == http.NoBody || resp.ContentLength > MaxPeek {
		return nil
	}
	p := &peeked{rest: resp.Body, ruledOut: ruledOut}
	p.head = p.room[:0]
	if resp.Header.Get("Content-Encoding") != "" {
		p.ruledOut = nil
	}
	p.changed.L = &p.mu
	resp.Body = p
	if patience == 0 {
		p.fill()
	} else {
		timer := time.AfterFunc(patience, p.giveUp)
		defer timer.Stop()
		go p.fill()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.filled && !p.late {
		p.changed.Wait()
	}
	if !errors.Is(p.err, io.EOF) || len(p.head) > MaxPeek {
		return nil
	}
	return decompress(resp.Header.Get("Content-Encoding"), p.head)
}

// peeked is a body whose start has been read ahead.
type peeked struct {
	rest     io.ReadCloser
	ruledOut func([]byte) bool
	room     [firstRead]byte // holds head while it is short

	mu      sync.Mutex
	changed sync.Cond
	head    []byte // what fill has read
	given   int    // how much of head the caller has had
	err     error  // what rest returned after head
	filled  bool   // fill has returned
	late    bool   // Peek has stopped waiting, so fill begins no further read
}

func (p *peeked) fill() {
	head := p.head
	for done := false; !done; {
		if len(head) == cap(head) {
			head = append(make([]byte, 0, MaxPeek+1), head...)
		}
		n, err := p.rest.Read(head[len(head):cap(head)])
		head = head[:len(head)+n]
		done = err != nil || len(head) > MaxPeek || p.ruledOut != nil && p.ruledOut(head)

		p.mu.Lock()
		done = done || p.late
		p.head, p.err, p.filled = head, err, done
		p.mu.Unlock()
	}
	p.changed.Broadcast()
}

func (p *peeked) giveUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.late = true
	p.changed.Broadcast()
}

// Read hands over what has arrived before it waits for a read that fill has begun.
func (p *peeked) Read(buf []byte) (int, error) {
	p.mu.Lock()
	for p.given == len(p.head) && !p.filled {
		p.changed.Wait()
	}
	n := copy(buf, p.head[p.given:])
	p.given += n
	more, err := p.given < len(p.head), p.err
	p.mu.Unlock()
	switch {
	case n > 0 || more:
		return n, nil
	case err != nil:
		return 0, err
	}
	return p.rest.Read(buf)
}

// Close also ends a read that fill has begun.
func (p *peeked) Close() error { return p.rest.Close() }

// decompress returns nil for an encoding that the standard library can't read.
func decompress(encoding string, body []byte) []byte {
	var reader io.Reader
	var err error
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body
	case "gzip", "x-gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		reader, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return nil
	}
	if err != nil {
		return nil
	}
	body, err = io.ReadAll(io.LimitReader(reader, MaxPeek+1))
	if err != nil || len(body) > MaxPeek {
		return nil
	}
	return body
}
