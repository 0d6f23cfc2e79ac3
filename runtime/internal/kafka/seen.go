package kafka

// Seen is how far a log is known, by this worker or through a commit. A change
// of leader has cut some of that off if LeaderEpoch now ends before End. The
// zero value knows nothing.
type Seen struct {
	End int64
	// LeaderEpoch is that of the record before End or of a later one, or -1.
	LeaderEpoch int32
}

// Advance notes that the log was read up to next, last in a batch of leaderEpoch.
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
