// Package collector paces the garbage collector: it trades memory for time while the heap is small, and time for memory once it is large.
package collector

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// The least by which the heap grows between two collections. Dry runs make much garbage on a small heap,
// and collecting it took a sixth of their time.
const (
	ForCheck   = 64 << 20
	ForSandbox = 256 << 20
)

// roomyHeap is how far the heap may double. A fixed memory limit would make a run that needs more collect without end.
const roomyHeap = 900 << 20

var headroom atomic.Int64

// Pace sets the headroom for the rest of the process, unless the user has set GOGC.
func Pace(bytes int64) {
	if os.Getenv("GOGC") == "" {
		headroom.Store(bytes)
		start()
	}
}

var start = sync.OnceFunc(func() {
	go func() {
		samples, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
		for tick := time.Tick(20 * time.Millisecond); ; <-tick {
			metrics.Read(samples)
			if next := growthPercent(int64(samples[0].Value.Uint64()), headroom.Load()); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
})

// growthPercent is the collector's setting for a heap of which so many bytes are live.
func growthPercent(live, headroom int64) int {
	live = max(live, headroom/8)
	return int(100 * max(headroom, min(live, roomyHeap-live), live/4) / live)
}
