package pipeline

// EngineShare returns the part of a connector's memory that its engine has.
func EngineShare(memory int64) int64 { return engineShare(memory) }
