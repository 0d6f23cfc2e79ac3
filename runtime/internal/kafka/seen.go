package kafka

// Seen is how far a log has been read, by this worker or by the one that committed. It detects
// truncation (KIP-320): if a new leader says that LeaderEpoch ends before End, records that were
// read are no longer in the log. The zero value means that nothing has been read.
type Seen struct {
	End int64
	// LeaderEpoch is that of the record before End or of a later one, or -1.
	LeaderEpoch int32
}

// Advance records that the log was read up to next, and that the last batch had leaderEpoch.
func (s *Seen) Advance(next int64, leaderEpoch int32) {
	if next > s.End && leaderEpoch >= 0 {
		*s = Seen{next, leaderEpoch}
	}
}

// Epoch returns the leader epoch to check or to commit, or -1 if there is none.
func (s Seen) Epoch() int32 {
	if s.End == 0 {
		return -1
	}
	return s.LeaderEpoch
}
