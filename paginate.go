package signpace

import (
	"fmt"
	"iter"
	"net/url"
	"slices"
)

// mostStalePages is how many pages in a row may bring nothing new, as they do when
// many items are added meanwhile, and for ever from a server that ignores the page.
const mostStalePages = 20

// paginate walks numbered pages. They shift when items come and go meanwhile, so
// it drops repeats and reports a shortfall.
func paginate[T any](id func(*T) string, fetch func(number int) (Page[T], error)) iter.Seq2[*T, error] {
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
				if !seen[id(item)] {
					if seen[id(item)], lastNew = true, number; !yield(item, nil) {
						return
					}
				}
			}
			if more = page.More && len(page.Items) > 0; more && number-lastNew >= mostStalePages {
				yield(nil, &Error{Kind: ErrIncompleteList, Message: fmt.Sprintf("%d pages in a row brought nothing new", mostStalePages)})
				return
			}
		}
		if len(seen) < total {
			yield(nil, &Error{Kind: ErrIncompleteList, Message: fmt.Sprintf("got %d of %d, as the list changed while it was read; list again", len(seen), total)})
		}
	}
}

func cloneValues(values url.Values) url.Values {
	clone := url.Values{}
	for name, list := range values {
		clone[name] = slices.Clone(list)
	}
	return clone
}
