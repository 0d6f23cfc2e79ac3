// Package chaos kills, freezes, cuts off and slows real workers, plugins and
// brokers under load, and then audits the destinations. It needs Linux.
//
//	make chaos FAULTS=200
//	make chaos FAULTS=40 CHAOS='-seed 7 -keep'
//
// The seed picks each fault's kind, victim and length, but not how the
// processes interleave. A failed run keeps its logs, and says where.
package chaos
