package signpace

import (
	"fmt"
	"iter"
)

// paginate walks numbered pages. They shift when items come and go meanwhile, so
// it drops repeats and reports a shortfall.
func paginate[T any](id func(*T) string, fetch func(number int) (Page[T], error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		seen, total := map[string]bool{}, 0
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
					if seen[id(item)] = true; !yield(item, nil) {
						return
					}
				}
			}
			more = page.More && len(page.Items) > 0
		}
		if len(seen) < total {
			yield(nil, &Error{Kind: ErrIncompleteList, Message: fmt.Sprintf("got %d of %d, as the list changed while it was read; list again", len(seen), total)})
		}
	}
}
