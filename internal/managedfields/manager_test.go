package managedfields

import (
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

func TestEveryRowIsReachableAndWellFormed(t *testing.T) {
	for _, row := range known {
		owner := Owner{Manager: strings.ReplaceAll(row.Name, "*", "x"), Operation: row.Operation, Subresource: row.Subresource}
		if found := Identify(owner); found.Name != row.Name || found.Description != row.Description {
			t.Errorf("%+v is shadowed by %+v", owner, found)
		}
		for _, field := range row.Fields {
			if _, err := fields.ParsePattern(field); err != nil {
				t.Errorf("%s: %v", row.Name, err)
			}
		}
	}
}

func TestOperationAndSubresourceCount(t *testing.T) {
	for owner, want := range map[Owner]Class{
		{Manager: "kubectl", Operation: Apply}:                        Deployer,
		{Manager: "kubectl", Operation: Update, Subresource: "scale"}: Person,
		{Manager: "billing-operator", Operation: Update}:              Unknown,
	} {
		if got := Identify(owner).Class; got != want {
			t.Errorf("%+v is %s, want %s", owner, got, want)
		}
	}
}

func TestAProgramIsKnownUnderItsOtherNames(t *testing.T) {
	for owner, want := range map[Owner]string{
		{Manager: "kubectl.exe", Operation: Update, Subresource: "scale"}: "a manual kubectl scale",
		{Manager: "helm-v4.1.0-linux-amd64", Operation: Apply}:            "Helm",
		{Manager: "k3s", Operation: Update, Subresource: "scale"}:         "a HorizontalPodAutoscaler",
		{Manager: "kubelite", Operation: Update}:                          "the Kubernetes controller manager",
		{Manager: "helm-team-2", Operation: Apply}:                        "",
	} {
		if got := Identify(owner).Description; got != want {
			t.Errorf("%+v is %q, want %q", owner, got, want)
		}
	}
}

func TestIsEarlierSelf(t *testing.T) {
	for pair, want := range map[[3]string]bool{
		{"helm", "helm", Update}:                                  true,
		{"ship", "ship-v1.2.3-darwin-arm64", Apply}:               true,
		{"Terraform", "HashiCorp", Update}:                        true,
		{"pulumi-kubernetes-1a2b", "pulumi-kubernetes", Update}:   true,
		{"pulumi-kubernetes-1a2b", "pulumi-kubernetes-3c", Apply}: false,
		{"helm", "helm-controller", Update}:                       false,
		{"team-1", "team-2", Apply}:                               false,
		{"kubectl", "kubectl-edit", Update}:                       false,
	} {
		if got := IsEarlierSelf(pair[0], Owner{Manager: pair[1], Operation: pair[2]}); got != want {
			t.Errorf("%v: %t", pair, got)
		}
	}
}
