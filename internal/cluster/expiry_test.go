package cluster

import (
	"encoding/base64"
	"testing"
	"time"
)

func TestATokenSaysWhenItEnds(t *testing.T) {
	encoded := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	for token, want := range map[string]time.Time{
		"head." + encoded(`{"exp": 1700000000}`) + ".signature":                                    time.Unix(1700000000, 0),
		"k8s-aws-v1." + encoded("https://sts.amazonaws.com/?Action=a&X-Amz-Date=20260102T030000Z"): time.Date(2026, 1, 2, 3, 15, 0, 0, time.UTC),
		"head." + encoded(`{"sub": "lasting"}`) + ".signature":                                     {},
		"abcdef.0123456789abcdef": {},
		"":                        {},
	} {
		if got := endOfToken(token); !got.Equal(want) {
			t.Errorf("%s: got %v, want %v", token, got, want)
		}
	}
}
