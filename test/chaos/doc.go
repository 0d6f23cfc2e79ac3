// Package chaos kills, freezes and restarts real workers, plugins and brokers
// under load, and then audits the destinations. It needs Linux.
//
//	make chaos FAULTS=200
//	test/servers/with.sh postgres s3 -- go test -timeout 0 -tags chaos -v ./test/chaos -faults 40 -seed 7
//
// The seed picks each fault's kind, victim and length, but not how the
// processes interleave. A failed run keeps its logs, and says where.
package chaos
