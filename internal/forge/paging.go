package forge

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// PageSize is the requested page size. A server may be configured to send fewer items.
const PageSize = 50

// maxListBytes bounds one page of a list, and a thread's whole timeline.
const maxListBytes = 32 << 20

// maxListedBodyBytes is the length to which a search truncates an issue's body, so that a long listing stays small.
const maxListedBodyBytes = 2 << 20

// Listing is the items of a paged list.
type Listing[T any] struct {
	Items []T
	// Total is how many items the server has, fetched or not.
	Total int
	// Truncated says that the page limit ended the listing early.
	Truncated bool
	// Date is the Date header of the first page, or zero.
	Date time.Time
}

func newFirstPageQuery() url.Values {
	return url.Values{"page": {"1"}, "limit": {strconv.Itoa(PageSize)}}
}

type identifiable interface{ getID() int64 }

// listPages reads pages of type P until the list ends, or maxPages (0: no limit) are read.
// Only the total or an empty page ends a list: a short page may be the server's own maximum.
func (c *Reader) listPages[P any, T identifiable](
	ctx context.Context, path string, query url.Values, maxPages int, getItems func(P) []T,
) (list Listing[T], err error) {
	// Any user can file issues of megabytes, and an oversized page of those must not stop polling.
	for _, size := range []int{PageSize, 5, 1} {
		if list, err = c.listPagesOfSize(ctx, path, query, size, maxPages*PageSize/size, getItems); !IsTooLarge(err) {
			break
		}
	}
	return list, err
}

func (c *Reader) listPagesOfSize[P any, T identifiable](
	ctx context.Context, path string, query url.Values, size, maxPages int, getItems func(P) []T,
) (Listing[T], error) {
	pageQuery := url.Values{"limit": {strconv.Itoa(size)}}
	maps.Copy(pageQuery, query)
	var list Listing[T]
	seenIDs := map[int64]bool{}
	for page, receivedCount, skippedCount := 1, 0, 0; ; page++ {
		pageQuery.Set("page", strconv.Itoa(page))
		var body P
		header, err := c.requestJSON(ctx,
			request{method: http.MethodGet, path: path, query: pageQuery, maxBytes: maxListBytes}, &body)
		if IsTooLarge(err) && size == 1 && skippedCount < PageSize {
			receivedCount, skippedCount = receivedCount+1, skippedCount+1
			continue
		}
		if err != nil {
			return Listing[T]{}, err
		}
		if list.Date.IsZero() {
			list.Date, _ = http.ParseTime(header.Get("Date"))
		}
		items := getItems(body)
		receivedCount += len(items)
		// An item created meanwhile shifts the pages, so that another appears twice.
		for _, item := range items {
			if !seenIDs[item.getID()] {
				seenIDs[item.getID()] = true
				list.Items = append(list.Items, item)
			}
		}
		total := parseTotalCount(header)
		list.Total = max(total, len(list.Items))
		ignoresPaging := total < 0 && receivedCount > 2*len(list.Items)
		if len(items) == 0 || (total >= 0 && receivedCount >= total) || ignoresPaging {
			return list, nil
		}
		if maxPages > 0 && page >= maxPages {
			list.Truncated = true
			return list, nil
		}
	}
}

func (c *Reader) list[T identifiable](
	ctx context.Context, path string, query url.Values, maxPages int,
) (Listing[T], error) {
	return c.listPages(ctx, path, query, maxPages, func(page []T) []T { return page })
}

func (c *Reader) listAll[T identifiable](ctx context.Context, path string, query url.Values) ([]T, error) {
	fullListing, err := c.list[T](ctx, path, query, 0)
	return fullListing.Items, err
}
