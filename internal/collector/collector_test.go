package collector

import "testing"

func TestGrowthPercent(t *testing.T) {
	for _, test := range []struct {
		liveMegabytes, headroom int64
		want                    int
	}{
		{0, ForCheck, 800}, {16, ForCheck, 400}, {64, ForCheck, 100}, {450, ForCheck, 100}, {600, ForCheck, 50}, {2000, ForCheck, 25},
		{64, ForSandbox, 400}, {300, ForSandbox, 100}, {800, ForSandbox, 32}, {2000, ForSandbox, 25},
	} {
		if got := growthPercent(test.liveMegabytes<<20, test.headroom); got != test.want {
			t.Errorf("%+v gives %d", test, got)
		}
	}
}
