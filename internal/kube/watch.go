package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Watch opens one stream of the changes to a collection, or to the one object that the ref names.
func (c *Client) Watch(ctx context.Context, ref Ref, options metav1.ListOptions) (watch.Interface, error) {
	client, err := dynamic.NewForConfigAndClient(c.config, c.streaming)
	if err != nil {
		return nil, err
	}
	options.FieldSelector = ref.selector()
	return client.Resource(ref.GroupResource().WithVersion(ref.Version)).Namespace(ref.Namespace).Watch(ctx, options)
}
