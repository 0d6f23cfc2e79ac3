// Package recordbatch walks the Kafka record batches of a fetch response in place.
package recordbatch

// Aborted is one entry of a fetch response's list of aborted transactions.
type Aborted struct{ ProducerID, FirstOffset int64 }
