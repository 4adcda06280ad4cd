package embedded

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// headroom is the least by which the heap grows between two collections. Dry runs make much garbage on a small heap,
// and collecting it took a seventh of their time. A larger heap doubles as usual, so the peak of a large run stays.
const headroom = 256 << 20

var collectLessOften = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		samples, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(samples)
			if next := max(100, int(100*headroom/max(samples[0].Value.Uint64(), headroom/8))); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
})
