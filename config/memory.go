package config

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
)

// leastShare is what connectors with a memory_limit of their own must leave for each of the others.
const leastShare connectors.ByteSize = 1 << 20

// MemoryOf returns a connector's share of MemoryLimit: its own limit, or else an even part of what such
// limits leave. A share is fixed, so that a stuck connector cannot starve the others.
func (c *Config) MemoryOf(connector Connector) connectors.ByteSize {
	if connector.MemoryLimit > 0 {
		return connector.MemoryLimit
	}
	rest, sharing := c.MemoryLimit, connectors.ByteSize(0)
	for i := range c.Connectors {
		switch e := c.entry(i); {
		case !e.runs():
		case e.settings.MemoryLimit > 0:
			rest -= e.settings.MemoryLimit
		default:
			sharing++
		}
	}
	if rest <= 0 { // only in a config with problems
		return leastShare
	}
	return rest / max(sharing, 1)
}

// budget adds up what connectors need of the worker's memory_limit.
type budget struct {
	limit, reserved connectors.ByteSize
	sharing         int
}

// take counts a connector in, or says why it does not fit.
func (b *budget) take(c Connector) (reason string) {
	left := max(b.limit-b.reserved-connectors.ByteSize(b.sharing)*leastShare, 0)
	switch {
	case b.limit == 0: // it has a problem of its own
	case c.MemoryLimit > left:
		return fmt.Sprintf("%s is more than the %s that the other connectors leave of the worker's memory_limit (%s); lower it, or raise the worker's", c.MemoryLimit, left, b.limit)
	case c.MemoryLimit > 0:
		b.reserved += c.MemoryLimit
	case b.reserved > 0 && left < leastShare:
		return fmt.Sprintf("other connectors' own limits take %s of the worker's memory_limit (%s), which leaves this one less than %s; lower theirs, or raise the worker's", b.reserved, b.limit, leastShare)
	default:
		b.sharing++
	}
	return ""
}

// checkMemory counts the connectors without a limit first, so that a problem is placed at a limit that was typed.
func (f *findings) checkMemory(c *Config) {
	memory := budget{limit: c.MemoryLimit}
	for _, own := range []bool{false, true} {
		for i, connector := range c.Connectors {
			if connector.MemoryLimit > 0 != own {
				continue
			}
			if reason := memory.take(connector); reason != "" {
				f.report([]string{"connectors", index(i), "memory_limit"}, "%s", reason)
			}
		}
	}
}
