package embedded

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// headroom is the least by which the heap grows between two collections. Dry runs make much garbage on a small heap,
	// and collecting it took a seventh of their time.
	headroom = 256 << 20
	// roomyHeap is how far the heap may double. A fixed memory limit would make a run that needs more collect without end.
	roomyHeap = 900 << 20
)

// growthPercent is the collector's setting for a heap of which so many bytes are live.
func growthPercent(live int64) int {
	live = max(live, headroom/8)
	return int(100 * max(headroom, min(live, roomyHeap-live), live/4) / live)
}

// paceCollector trades memory for time while the heap is small, and time for memory once it is large.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		samples, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(samples)
			if next := growthPercent(int64(samples[0].Value.Uint64())); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
})
