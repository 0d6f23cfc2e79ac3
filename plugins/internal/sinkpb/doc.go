// Package sinkpb is the messages of plugins/holdfast_sink.proto.
package sinkpb

//go:generate go run ./generate
