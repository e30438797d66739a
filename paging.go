package signpace

import (
	"fmt"
	"iter"
)

// mostStalePages is how many pages in a row may have no new item. A few such pages are
// normal when items are added meanwhile; a server that ignores the page number sends them for ever.
const mostStalePages = 20

// paginate yields the items of each page that fetch returns, counting from 1. Pages shift when
// items are added or removed meanwhile, so it drops repeats. If it has missed items, it ends
// with ErrIncompleteList.
func paginate[T any](id func(*T) string, fetch func(number int) (Page[T], error)) iter.Seq2[*T, error] {
	incomplete := func(why string) error { return &Error{Kind: ErrIncompleteList, Message: why} }
	return func(yield func(*T, error) bool) {
		seen, total, lastNew := map[string]bool{}, 0, 0
		for number, more := 1, true; more; number++ {
			page, err := fetch(number)
			if err != nil {
				yield(nil, err)
				return
			}
			if number == 1 {
				total = page.Total
			}
			for _, item := range page.Items {
				if seen[id(item)] {
					continue
				}
				seen[id(item)], lastNew = true, number
				if !yield(item, nil) {
					return
				}
			}
			more = page.More && len(page.Items) > 0
			if more && number-lastNew >= mostStalePages {
				yield(nil, incomplete(fmt.Sprintf("%d pages in a row brought nothing new", mostStalePages)))
				return
			}
		}
		if len(seen) < total {
			yield(nil, incomplete(fmt.Sprintf("got %d of %d, as the list changed while it was read; list again", len(seen), total)))
		}
	}
}
