package kafka

import "github.com/segmentio/kafka-go/protocol"

// These replace kafka-go's own definitions, for the whole process. Its Metadata
// stops short of topic ids, it has no OffsetForLeaderEpoch, and its Heartbeat and
// LeaveGroup responses have two fields swapped, so that every error reads as success.
func init() {
	protocol.Register(&metadataRequest{}, &metadataResponse{})
	protocol.Register(&epochEndRequest{}, &epochEndResponse{})
	protocol.Register(&heartbeatRequest{}, &heartbeatResponse{})
	protocol.Register(&leaveRequest{}, &leaveResponse{})
}

func (*metadataRequest) ApiKey() protocol.ApiKey   { return protocol.Metadata }
func (*metadataResponse) ApiKey() protocol.ApiKey  { return protocol.Metadata }
func (*epochEndRequest) ApiKey() protocol.ApiKey   { return protocol.OffsetForLeaderEpoch }
func (*epochEndResponse) ApiKey() protocol.ApiKey  { return protocol.OffsetForLeaderEpoch }
func (*heartbeatRequest) ApiKey() protocol.ApiKey  { return protocol.Heartbeat }
func (*heartbeatResponse) ApiKey() protocol.ApiKey { return protocol.Heartbeat }
func (*leaveRequest) ApiKey() protocol.ApiKey      { return protocol.LeaveGroup }
func (*leaveResponse) ApiKey() protocol.ApiKey     { return protocol.LeaveGroup }

type metadataRequest struct {
	_                 struct{}               `kafka:"min=v9,max=v10,tag"`
	Topics            []metadataRequestTopic `kafka:"min=v8,max=v10,nullable"`
	AutoCreate        bool                   `kafka:"min=v8,max=v10"`
	ClusterOperations bool                   `kafka:"min=v8,max=v10"`
	TopicOperations   bool                   `kafka:"min=v8,max=v10"`
}

// kafka-go has no UUID type, so an id is two halves.
type metadataRequestTopic struct {
	IDHigh, IDLow int64  `kafka:"min=v10,max=v10"`
	Name          string `kafka:"min=v8,max=v10"`
}

type metadataResponse struct {
	_          struct{} `kafka:"min=v9,max=v10,tag"`
	ThrottleMs int32    `kafka:"min=v8,max=v10"`
	Brokers    []struct {
		ID   int32  `kafka:"min=v8,max=v10"`
		Host string `kafka:"min=v8,max=v10"`
		Port int32  `kafka:"min=v8,max=v10"`
		Rack string `kafka:"min=v8,max=v10,nullable"`
	} `kafka:"min=v8,max=v10"`
	ClusterID  string `kafka:"min=v8,max=v10,nullable"`
	Controller int32  `kafka:"min=v8,max=v10"`
	Topics     []struct {
		ErrorCode     int16  `kafka:"min=v8,max=v10"`
		Name          string `kafka:"min=v8,max=v10"`
		IDHigh, IDLow int64  `kafka:"min=v10,max=v10"`
		Internal      bool   `kafka:"min=v8,max=v10"`
		Partitions    []struct {
			ErrorCode                  int16   `kafka:"min=v8,max=v10"`
			Index, Leader, LeaderEpoch int32   `kafka:"min=v8,max=v10"`
			Replicas, InSync, Offline  []int32 `kafka:"min=v8,max=v10"`
		} `kafka:"min=v8,max=v10"`
		Operations int32 `kafka:"min=v8,max=v10"`
	} `kafka:"min=v8,max=v10"`
	Operations int32 `kafka:"min=v8,max=v10"`
}

type epochEndRequest struct {
	ReplicaID int32           `kafka:"min=v3,max=v3"`
	Topics    []epochEndTopic `kafka:"min=v3,max=v3"`
}

type epochEndTopic struct {
	Name       string              `kafka:"min=v3,max=v3"`
	Partitions []epochEndPartition `kafka:"min=v3,max=v3"`
}

type epochEndPartition struct {
	Index, CurrentLeaderEpoch, LeaderEpoch int32 `kafka:"min=v3,max=v3"`
}

type epochEndResponse struct {
	ThrottleMs int32 `kafka:"min=v3,max=v3"`
	Topics     []struct {
		Name       string `kafka:"min=v3,max=v3"`
		Partitions []struct {
			ErrorCode          int16 `kafka:"min=v3,max=v3"`
			Index, LeaderEpoch int32 `kafka:"min=v3,max=v3"`
			EndOffset          int64 `kafka:"min=v3,max=v3"`
		} `kafka:"min=v3,max=v3"`
	} `kafka:"min=v3,max=v3"`
}

type heartbeatRequest struct {
	Group      string `kafka:"min=v3,max=v3"`
	Generation int32  `kafka:"min=v3,max=v3"`
	MemberID   string `kafka:"min=v3,max=v3"`
	InstanceID string `kafka:"min=v3,max=v3,nullable"`
}

type heartbeatResponse struct {
	ThrottleMs int32 `kafka:"min=v3,max=v3"`
	ErrorCode  int16 `kafka:"min=v3,max=v3"`
}

type leaveRequest struct {
	Group    string `kafka:"min=v1,max=v2"`
	MemberID string `kafka:"min=v1,max=v2"`
}

type leaveResponse struct {
	ThrottleMs int32 `kafka:"min=v1,max=v2"`
	ErrorCode  int16 `kafka:"min=v1,max=v2"`
}
