package kafka

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// The two versions of Fetch in use. Fetching by id means that a topic that was
// deleted and made again is never read as if it were the old one.
const (
	fetchByName = 11
	fetchByID   = 13
)

func (r *fetchRequest) version(offered int16) int16 {
	if offered < fetchByID || slices.ContainsFunc(r.items, func(item fetchItem) bool { return item.topicID == [16]byte{} }) {
		return fetchByName
	}
	return fetchByID
}

// runs splits the items into runs of the same topic. It keeps their order, because the broker fills
// its response in that order until the size limit.
func (r *fetchRequest) runs() (runs [][]fetchItem) {
	from := 0
	for i := 1; i <= len(r.items); i++ {
		if i == len(r.items) || r.items[i].source.Topic != r.items[from].source.Topic || r.items[i].topicID != r.items[from].topicID {
			runs = append(runs, r.items[from:i])
			from = i
		}
	}
	return runs
}

func (r *fetchRequest) encode(version int16, correlation int32, clientID string, readCommitted bool) []byte {
	w := wireWriter{out: make([]byte, 0, 128+40*len(r.items))}
	w.requestHeader(protocol.Fetch, version, correlation, clientID)
	w.int32(-1) // not a replica
	w.int32(int32((r.wait + time.Millisecond - 1) / time.Millisecond))
	w.int32(r.minBytes)
	w.int32(r.maxBytes)
	w.int8(isolationLevel(readCommitted))
	w.int32(0)  // no session,
	w.int32(-1) // and none wanted
	runs := r.runs()
	w.length(len(runs))
	for _, run := range runs {
		if version == fetchByID {
			w.raw(run[0].topicID[:])
		} else {
			w.string(run[0].source.Topic)
		}
		w.length(len(run))
		for i := range run {
			w.int32(run[i].source.Partition)
			w.int32(run[i].leaderEpoch)
			w.int64(run[i].offset)
			if version == fetchByID {
				w.int32(-1) // last fetched epoch
			}
			w.int64(-1) // log start offset
			w.int32(r.partitionBytes)
			w.noTags()
		}
		w.noTags()
	}
	w.length(0) // forgotten topics
	w.string(r.broker.rack)
	w.noTags()
	w.sizeAt(0)
	return w.out
}

// fetchKey names a partition in a response: by topic or by topicID, never both.
type fetchKey struct {
	topic     string
	topicID   [16]byte
	partition int32
}

// finder returns a function that gives an answer's item, or nil if it was not asked for or is a repeat.
func (r *fetchRequest) finder(version int16) func(*fetchAnswer) *fetchItem {
	keyOf := func(item *fetchItem) fetchKey {
		if version == fetchByID {
			return fetchKey{topicID: item.topicID, partition: item.source.Partition}
		}
		return fetchKey{topic: item.source.Topic, partition: item.source.Partition}
	}
	next := 0
	var index map[fetchKey]int // made only if the answers are out of order
	return func(answer *fetchAnswer) *fetchItem {
		at := next
		if at >= len(r.items) || keyOf(&r.items[at]) != answer.fetchKey {
			if index == nil {
				index = make(map[fetchKey]int, len(r.items))
				for i := range r.items {
					index[keyOf(&r.items[i])] = i
				}
			}
			var ok bool
			if at, ok = index[answer.fetchKey]; !ok {
				return nil
			}
		}
		if next = at + 1; r.items[at].answered {
			return nil
		}
		return &r.items[at]
	}
}

type fetchHead struct {
	throttleMs int32
	code       int16
}

// fetchAnswer is what a response says of one partition, up to its records.
type fetchAnswer struct {
	fetchKey
	code             int16
	highWatermark    int64
	lastStable       int64
	aborted          []recordbatch.Aborted
	preferredReplica int32 // -1, unless the broker will not serve the fetch itself
	size             int   // of the records
}

// readFetchResponse streams one response. visit may read up to answer.size
// bytes of records; the rest are skipped. It must not keep answer itself.
func readFetchResponse(source io.Reader, version int16, correlation int32, visit func(answer *fetchAnswer, records *wireReader)) (fetchHead, error) {
	r := openResponse(source, protocol.Fetch, version, correlation)
	head := fetchHead{throttleMs: r.int32(), code: r.int16()}
	r.skip(4) // session id
	var answer fetchAnswer
	for range r.each() {
		if version == fetchByID {
			answer.topicID = r.uuid()
		} else {
			answer.topic = r.string()
		}
		for range r.each() {
			answer.partition, answer.code = r.int32(), r.int16()
			answer.highWatermark, answer.lastStable = r.int64(), r.int64()
			r.skip(8) // log start offset
			answer.aborted = nil
			for range r.each() {
				answer.aborted = append(answer.aborted, recordbatch.Aborted{ProducerID: r.int64(), FirstOffset: r.int64()})
				r.skipTags()
			}
			answer.preferredReplica = r.int32()
			if answer.size = r.length(); r.err != nil {
				break
			}
			after := r.remain - answer.size
			visit(&answer, r)
			r.skip(r.remain - after)
			r.skipTags()
		}
		r.skipTags()
	}
	r.skip(r.remain)
	return head, r.err
}

// wholeBatches drops the partial batch that a broker leaves at the end when it reaches a size
// limit. If a length is invalid it keeps all the data, so that the cursor reports the damage.
func wholeBatches(data []byte) []byte {
	const prefix = 12 // base offset and length
	end := 0
	for len(data)-end >= prefix {
		length := int(int32(binary.BigEndian.Uint32(data[end+8:])))
		if length <= 0 {
			return data
		}
		if length > len(data)-end-prefix {
			break
		}
		end += prefix + length
	}
	return data[:end]
}
