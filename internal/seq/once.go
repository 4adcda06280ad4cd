package seq

import "sync"

// Once builds a key's value the first time that it is asked for. Callers meanwhile wait for it.
func Once[Key comparable, Value any](made *sync.Map, key Key, build func() Value) Value {
	first, _ := made.LoadOrStore(key, sync.OnceValue(build))
	return first.(func() Value)()
}
