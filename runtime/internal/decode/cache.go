package decode

// cache is a map of bounded size that evicts entries at random. Unlike with LRU, a hit needs no
// bookkeeping, and no order of use makes every look-up miss.
type cache[K comparable, V any] struct {
	maxEntries, maxWeight int

	entries map[K]weighed[V]
	weight  int
}

type weighed[V any] struct {
	value  V
	weight int
}

func (c *cache[K, V]) get(key K) (V, bool) {
	entry, ok := c.entries[key]
	return entry.value, ok
}

func (c *cache[K, V]) put(key K, value V, weight int) {
	if c.entries == nil {
		c.entries = make(map[K]weighed[V])
	}
	c.remove(key)
	for victim := range c.entries {
		if len(c.entries) < c.maxEntries && c.weight+weight <= c.maxWeight {
			break
		}
		c.remove(victim)
	}
	c.entries[key] = weighed[V]{value, weight}
	c.weight += weight
}

func (c *cache[K, V]) remove(key K) {
	c.weight -= c.entries[key].weight
	delete(c.entries, key)
}
