// Package mutants shows that the simulator can fail. It plants classic bugs in
// copies of the engine's files, one at a time, and expects each to be caught:
//
//	go test -tags mutants ./test/mutants
package mutants
