package pipeline

// EngineShare returns the part of a connector's memory that its engine has.
func EngineShare(memory int64) int64 { return engineShare(memory) }

// SpooledWeight is the most that the engine counts a batch in pieces for, among the bytes in flight.
const SpooledWeight = 24 << 20

// LargestWhole returns the largest spooled batch that a connector with this much memory
// gives to a sink that takes no pieces.
func LargestWhole(memory int64) int64 { return min(engineShare(memory)/2, 1<<30) }
