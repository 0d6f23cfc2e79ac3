// Package connect tests the move from a real Kafka Connect worker, and back.
package connect
