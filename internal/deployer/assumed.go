package deployer

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

const assumedKey = "ssa-preflight.invalid/assumed"

// MarkAssumed marks a declaration that stands for a root which neither Git nor the cluster has.
func MarkAssumed(root *unstructured.Unstructured) {
	root.SetAnnotations(map[string]string{assumedKey: "true"})
}

// IsAssumed reports whether a declaration has that mark.
func IsAssumed(declared *unstructured.Unstructured) bool {
	return declared.GetAnnotations()[assumedKey] != ""
}
