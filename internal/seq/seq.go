// Package seq maps and filters slices, which package slices does not. Results are nil when empty.
package seq

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/client-go/util/workqueue"
)

// Map converts each item.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Flat converts each item to any number of others.
func Flat[From, To any](items []From, convert func(From) []To) []To {
	return slices.Concat(Map(items, convert)...)
}

// Where keeps the items that pass the test.
func Where[Items ~[]Item, Item any](items Items, keep func(Item) bool) Items {
	return Pick(items, func(item Item) (Item, bool) { return item, keep(item) })
}

// Split gives the items that pass the test, and those that do not.
func Split[Item any](items []Item, test func(Item) bool) (passing, others []Item) {
	for _, item := range items {
		if test(item) {
			passing = append(passing, item)
		} else {
			others = append(others, item)
		}
	}
	return passing, others
}

// Pick converts each item, and keeps those for which convert says so.
func Pick[From, To any](items []From, convert func(From) (To, bool)) (picked []To) {
	for _, item := range items {
		if converted, keep := convert(item); keep {
			picked = append(picked, converted)
		}
	}
	return picked
}

// First is the first item that passes the test, or else the zero value.
func First[Item any](items []Item, test func(Item) bool) (first Item) {
	if index := slices.IndexFunc(items, test); index >= 0 {
		return items[index]
	}
	return first
}

// Group gathers the items that have equal keys, in the order in which the keys first appear.
func Group[Item any, Key comparable](items []Item, keyOf func(Item) Key) (groups [][]Item) {
	positions := map[Key]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := positions[key]; !known {
			positions[key], groups = len(groups), append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], item)
	}
	return groups
}

// Unique keeps the first item with each key.
func Unique[Item any, Key comparable](items []Item, keyOf func(Item) Key) []Item {
	return Map(Group(items, keyOf), func(group []Item) Item { return group[0] })
}

// Set gives the items sorted, and once each.
func Set[Item cmp.Ordered](items []Item) []Item {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Parallel works on the items in order, at most limit at a time.
// It visits all of them even after a cancellation, so that each can record its own outcome.
func Parallel[Item any](items []Item, limit int, work func(index int, item Item)) {
	workOn := func(index int) { work(index, items[index]) }
	workqueue.ParallelizeUntil(context.Background(), max(limit, 1), len(items), workOn)
}
