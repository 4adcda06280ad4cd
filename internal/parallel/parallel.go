// Package parallel runs indexed work on a bounded number of goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls work for 0..count-1, starting them in order, at most limit at a time.
// Every index is visited even after a cancellation, so that each can record its own outcome.
func Each(count, limit int, work func(index int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, max(limit, 1)) {
		workers.Go(func() {
			for {
				index := int(next.Add(1)) - 1
				if index >= count {
					return
				}
				work(index)
			}
		})
	}
	workers.Wait()
}
