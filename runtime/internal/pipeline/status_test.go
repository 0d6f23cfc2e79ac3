package pipeline

import (
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func (fakeGroup) AwaitsOffsets() bool       { return false }
func (fakeGroup) SubscribedPartitions() int { return 0 }
func (fakeFetcher) Doubt() error            { return nil }

func (f fakeFetcher) DatedEnd(tp connectors.TopicPartition) (int64, time.Time, bool) {
	end, known := f.End(tp)
	return end, time.Now(), known
}
