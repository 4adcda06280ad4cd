package imagename

import "testing"

func TestParse(t *testing.T) {
	for image, want := range map[string]Name{
		"web":                            {Repository: "web"},
		"web:1.4":                        {Repository: "web", Tag: "1.4"},
		"registry.example.com:5000/web":  {Repository: "registry.example.com:5000/web"},
		"localhost:5000/shop/web:v2":     {Repository: "localhost:5000/shop/web", Tag: "v2"},
		"example.com/web@sha256:abc":     {Repository: "example.com/web", Digest: "sha256:abc"},
		"example.com/web:1.4@sha256:abc": {Repository: "example.com/web", Tag: "1.4", Digest: "sha256:abc"},
	} {
		if got := Parse(image); got != want {
			t.Errorf("%s gives %+v, want %+v", image, got, want)
		}
	}
}
