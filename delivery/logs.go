package delivery

import "github.com/holdfast-sink/holdfast/connectors"

// DescribeLogs tells the sink about the partitions that the batch was read
// from. end gives a partition's end offset, which the engine does not know.
func (w *Write) DescribeLogs(end func(connectors.TopicPartition) (offset int64, known bool)) {
	if w.Probe {
		return
	}
	seen := map[*Partition]bool{}
	for _, r := range w.parcel.runs {
		if seen[r.part] {
			continue
		}
		seen[r.part] = true
		log := connectors.Log{TopicPartition: r.part.name, Tag: r.part.topicTag}
		if offset, known := end(r.part.name); known {
			log.End = max(offset, r.part.position)
		}
		w.Logs = append(w.Logs, log)
	}
}
