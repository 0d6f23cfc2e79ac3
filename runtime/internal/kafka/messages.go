package kafka

import (
	"io"
	"maps"
	"math"
	"slices"

	"github.com/segmentio/kafka-go/protocol"
)

// ownRequest is a request that this package encodes and decodes itself. kafka-go's Metadata has no
// topic ids, and it has no OffsetForLeaderEpoch. Its Heartbeat and LeaveGroup responses have two
// fields swapped, so every error reads as success. These are not registered with kafka-go, because
// its registry is global, and that would break a program that embeds the worker and uses kafka-go
// too.
type ownRequest interface {
	protocol.Message
	encode(w *wireWriter, version int16)
	readResponse(r *wireReader, version int16) any
}

const neverFlexible = math.MaxInt16

// ownVersions lists the versions that this package can encode, and the first that is flexible.
var ownVersions = map[protocol.ApiKey]struct{ oldest, newest, flexible int16 }{
	protocol.Fetch:                {fetchByName, fetchByID, 12},
	protocol.Metadata:             {8, metadataWithIDs, 9},
	protocol.OffsetForLeaderEpoch: {3, 3, neverFlexible},
	protocol.Heartbeat:            {3, 3, neverFlexible},
	protocol.LeaveGroup:           {1, 2, neverFlexible},
}

func (cn *conn) roundTripOwn(own ownRequest) (any, error) {
	key := own.ApiKey()
	version := min(cn.offered[key], ownVersions[key].newest)
	cn.sequence++
	var w wireWriter
	w.requestHeader(key, version, cn.sequence, cn.clientID)
	own.encode(&w, version)
	w.sizeAt(0)
	if _, err := cn.wire.Write(w.out); err != nil {
		return nil, err
	}
	r := openResponse(cn.wire, key, version, cn.sequence)
	response := own.readResponse(r, version)
	r.skip(r.remain)
	return response, r.err
}

// requestHeader starts a request. Its size is left for sizeAt.
func (w *wireWriter) requestHeader(key protocol.ApiKey, version int16, correlation int32, clientID string) {
	w.int32(0)
	w.int16(int16(key))
	w.int16(version)
	w.int32(correlation)
	w.string(clientID)
	w.flexible = version >= ownVersions[key].flexible
	w.noTags()
}

// openResponse reads a response's header, and returns a reader of its body.
func openResponse(source io.Reader, key protocol.ApiKey, version int16, correlation int32) *wireReader {
	r := &wireReader{source: source, remain: 4, flexible: version >= ownVersions[key].flexible}
	r.remain = int(r.int32())
	if r.int32() != correlation && r.err == nil {
		r.err = errMalformed
	}
	r.skipTags()
	return r
}

func (*metadataRequest) ApiKey() protocol.ApiKey  { return protocol.Metadata }
func (*epochEndRequest) ApiKey() protocol.ApiKey  { return protocol.OffsetForLeaderEpoch }
func (*heartbeatRequest) ApiKey() protocol.ApiKey { return protocol.Heartbeat }
func (*leaveRequest) ApiKey() protocol.ApiKey     { return protocol.LeaveGroup }

const metadataWithIDs = 10

type metadataRequest struct {
	topics []string
	all    bool
}

func (m *metadataRequest) encode(w *wireWriter, version int16) {
	if m.all {
		w.length(-1)
	} else {
		w.length(len(m.topics))
	}
	for _, name := range m.topics {
		if version >= metadataWithIDs {
			w.raw(make([]byte, 16))
		}
		w.string(name)
		w.noTags()
	}
	w.raw([]byte{0, 0, 0}) // create no topic, and list no ACLs of the cluster or the topics
	w.noTags()
}

func (*metadataRequest) readResponse(r *wireReader, version int16) any {
	r.skip(4) // throttle time
	brokers, nodes := map[int32]string{}, map[int32]node{}
	for range r.each() {
		id := r.int32()
		brokers[id] = address(r.string(), r.int32())
		nodes[id] = node{addr: brokers[id], rack: r.string()}
		r.skipTags()
	}
	cl := cluster{id: r.string(), brokers: slices.Sorted(maps.Values(brokers)), nodes: nodes, topics: map[string]topicInfo{}}
	cl.controller = brokers[r.int32()]
	for range r.each() {
		code, name := r.int16(), r.string()
		info := topicInfo{err: topicError(code, name, "Describe, with Read to consume or Write for dead letters,")}
		if version >= metadataWithIDs {
			info.id = r.uuid()
		}
		info.internal = r.int8() != 0
		if info.leaders = readLeaders(r, brokers); info.err == nil && len(info.leaders) == 0 {
			info.err = partitionError(TopicPartition{Topic: name}, errNoLeader)
		}
		r.skip(4) // ACLs
		r.skipTags()
		cl.topics[name] = info
	}
	return &cl
}

// readLeaders reads a topic's partitions, which come in any order.
func readLeaders(r *wireReader, brokers map[int32]string) []leader {
	found := map[int32]leader{}
	for range r.each() {
		r.skip(2) // an error code, which says no more than a missing leader does
		index := r.int32()
		found[index] = leader{addr: brokers[r.int32()], epoch: r.int32()}
		for range 3 { // the replicas, those in sync and those offline
			r.skip(4 * r.length())
		}
		r.skipTags()
	}
	leaders := make([]leader, len(found))
	for i := range leaders {
		leaders[i] = found[int32(i)]
	}
	return leaders
}

type epochEndRequest struct {
	cluster *cluster
	parts   []TopicPartition
	epochs  map[TopicPartition]int32
}

func (m *epochEndRequest) encode(w *wireWriter, _ int16) {
	w.int32(-1) // not a replica
	w.length(len(topicsOf(m.parts)))
	for topic, indexes := range byTopic(m.parts) {
		w.string(topic)
		w.length(len(indexes))
		for _, i := range indexes {
			w.int32(i)
			w.int32(m.cluster.topics[topic].leaders[i].epoch)
			w.int32(m.epochs[partitionOf(topic, i)])
		}
	}
}

func (*epochEndRequest) readResponse(r *wireReader, _ int16) any {
	r.skip(4) // throttle time
	ends := offsetAnswers{}
	for range r.each() {
		topic := r.string()
		for range r.each() {
			code, index := r.int16(), r.int32()
			r.skip(4) // the epoch that ends there
			ends[partitionOf(topic, index)] = offsetAnswer{r.int64(), topicError(code, topic, "Describe")}
		}
	}
	return ends
}

type heartbeatRequest struct {
	Group      string
	Generation int32
	MemberID   string
	InstanceID string
}

func (m *heartbeatRequest) encode(w *wireWriter, _ int16) {
	w.string(m.Group)
	w.int32(m.Generation)
	w.string(m.MemberID)
	if m.InstanceID == "" {
		w.int16(-1) // null
	} else {
		w.string(m.InstanceID)
	}
}

type leaveRequest struct {
	Group    string
	MemberID string
}

func (m *leaveRequest) encode(w *wireWriter, _ int16) {
	w.string(m.Group)
	w.string(m.MemberID)
}

func (*heartbeatRequest) readResponse(r *wireReader, _ int16) any { return readErrorCode(r) }
func (*leaveRequest) readResponse(r *wireReader, _ int16) any     { return readErrorCode(r) }

func readErrorCode(r *wireReader) int16 {
	r.skip(4) // throttle time
	return r.int16()
}
