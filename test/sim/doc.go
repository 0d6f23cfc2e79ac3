// Package sim runs the production delivery engine in a simulated world, and
// checks every step against a model that shares none of its logic. A seed picks
// the config, the data and the faults, so a failure replays exactly.
//
//	go test ./test/sim                   a few thousand seeds
//	go test ./test/sim -seeds 1000000    a soak
//	go test ./test/sim -seed 42          one seed, with its trace
package sim
