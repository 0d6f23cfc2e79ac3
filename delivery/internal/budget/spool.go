package budget

// These size the work with a spool.

// PieceSize returns how many bytes of records are spilled and read together.
func (b *Budget) PieceSize() int { return int(min(max(b.limit/32, 1), 512<<10)) }

// LeastSpilled returns the size under which a piece would cost about as much as it saves.
func (b *Budget) LeastSpilled() int { return int(min(max(b.limit/1024, 1), 4<<10)) }

// WorthSweeping says that buffers have grown by enough to look for those that can be spilled.
func (b *Budget) WorthSweeping(grown int64) bool {
	return grown >= b.limit/8 || b.Tight() && grown >= b.limit/32
}

// Crowded says that so much bookkeeping, which cannot be spilled, is too much.
func (b *Budget) Crowded(bookkeeping int64) bool { return bookkeeping > b.limit/16 }

// MaxJoined bounds a spooled batch for a sink that must have it in one frame.
func (b *Budget) MaxJoined() int64 { return min(b.limit/2, 1<<30) }

// MaxFolded bounds the records of a spooled batch of which the latest of each key is to be found.
func (b *Budget) MaxFolded() int { return int(b.limit / 128) }

// WillNotHold says that batches which may grow to so many bytes had better be spilled before memory is short.
func (b *Budget) WillNotHold(bytes int64) bool { return bytes > b.limit/4 && b.used >= b.limit/8 }
