package flux

import "testing"

func TestVersionSuffix(t *testing.T) {
	revision, generation := versionSuffix{hasRevision: true}, versionSuffix{hasGeneration: true}
	for name, test := range map[string]struct {
		suffix                  versionSuffix
		version, deployed, want string
	}{
		"a first install":             {revision, "1.0.0", "", "1.0.0+0123456789ab"},
		"the deployed commit":         {revision, "1.0.0", "1.0.0+aaaabbbbcccc", "1.0.0+aaaabbbbcccc"},
		"a new version":               {revision, "1.1.0", "1.0.0+aaaabbbbcccc", "1.1.0+0123456789ab"},
		"a suffix of another form":    {revision, "1.0.0", "1.0.0+7", "1.0.0+0123456789ab"},
		"the deployed generation":     {generation, "1.0.0", "1.0.0+7", "1.0.0+7"},
		"the chart's own suffix":      {generation, "v1.0.0-rc.1+own", "", "1.0.0-rc.1+1"},
		"a commit and a generation":   {versionSuffix{true, true}, "1.0.0", "", "1.0.0+0123456789ab.1"},
		"a version that is no semver": {revision, "latest", "", "latest"},
	} {
		if got := test.suffix.addTo(test.version, test.deployed); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
