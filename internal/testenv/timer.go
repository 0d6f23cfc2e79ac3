package testenv

import "time"

// Tests wait for processes in many places, and each wait would need collector.BeforeBlocking.
// A timer that is always set does the same for all of them.
func init() { keepTimerSet() }

func keepTimerSet() { time.AfterFunc(time.Second, keepTimerSet) }
