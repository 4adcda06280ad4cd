package render

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	corev1 "k8s.io/api/core/v1"
)

// outgrowsRecord packs what Helm keeps of a release, as Helm does. The chart's JSON leaves its subcharts out.
func outgrowsRecord(chart *helmchart.Chart, values map[string]any, rendered map[string]string) bool {
	fits := func(size int) bool { return base64.StdEncoding.EncodedLen(size) <= corev1.MaxSecretSize }
	record, err := json.Marshal([]any{chart, values, rendered})
	for _, level := range []int{gzip.BestSpeed, gzip.BestCompression} { // the first is enough for nearly every chart
		if err != nil || fits(len(record)) {
			return false
		}
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, level)
		_, _ = writer.Write(record) // into memory
		if writer.Close() != nil || fits(packed.Len()) {
			return false
		}
	}
	return true
}
