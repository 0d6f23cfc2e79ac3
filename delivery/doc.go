// Package delivery takes records from their fetch to their settlement. It
// gathers them into batches, orders and retries those, and says which offset
// may be committed.
//
// An [Engine] has no goroutines, clocks or I/O. Events and the time go in and
// decisions come out, so the simulator runs the very code that a worker does.
// The caller does the I/O, and reports back:
//
//	when                        ask                       report
//	a partition is assigned     -                         Assign
//	records are fetched         Wants, NextResumed        Hash, Admit
//	any event, or the Deadline  NextWrite, for the sink   Finish
//	any event, or the Deadline  NextTask, for the spool   TaskDone
//	HasPosts                    NextPost, for the DLQ     Posted
//	WantsCommit, or regularly   Checkpoints, for Kafka    Committed or TooLarge
//	a partition is revoked      Drained                   Shed, Drain, Halt, Drop
//
// A caller that guards the engine with a lock can do most of the work that grows with a record's size
// outside it: [Engine.Hash], [Write.Identify] and [Task.Run].
//
// To see it at work, read the scenarios in testdata/scenarios. To learn only
// how the offset is held, read the package internal/ledger.
//
// # The life of a batch
//
// Every unsettled record is in one batch, whose state says what it waits for.
//
//	            Admit
//	   ┌──────────┴──────────┐
//	   │ its domain is busy  │
//	   ▼                     ▼
//	Waiting ──its turn──▶  Open
//	   │ its turn, complete  │ full, max_wait, tight memory, Drain
//	   └──────────┬──────────┘
//	              ▼
//	           Sealing ◀───────────────┬────────── LaterHalf
//	              │ Committed          │ earlier       ▲
//	              ▼                    │ half          │ later half
//	            Ready ◀──── Backoff    └──── split ────┘
//	    NextWrite │            ▲               ▲
//	              ▼            │ retry         │ rejected
//	           Writing ────────┴───────────────┘
//	    delivered │    │ rejected alone, given up, skipped
//	              │    ▼
//	              │  DeadLetter ◀── could not be decoded or transformed
//	              ▼    │ Posted
//	            Done ◀─┘
//
// Under at-least-once a batch passes through Sealing at once. A later half
// moves on when its earlier half is Done. The diagram leaves out the rare paths:
//
//   - A batch that an earlier owner sealed starts in Sealing, or in Waiting.
//   - A batch is also split if it crashes the plugin, or if its seal does not fit.
//     One that keeps failing is split by partition.
//   - When everything is rejected, a batch is held: it goes to Backoff, and not to the DLQ.
//   - A skip makes dead letters from Ready or Backoff too.
//   - When a partition is halted, all but its writes in flight and its dead letters
//     are Abandoned to the next owner. When it is dropped, its dead letters are too.
//
// # Merging and repeats
//
// With a Merger, a buffer is a group, and nothing waits to enter one. A closed group
// joins others in a batch that is Gathering, or is Waiting behind its own earlier result:
//
//	Open ──▶ Waiting ──▶ Gathering ──▶ Sealing, and on as above
//
// The batch still has every source record, and only its payload is merged. A record
// that fails the merge stays in it, unsent, and becomes a dead letter when its group has an outcome.
//
// A record whose id is that of an unsettled one is a Repeat. It settles when that one is
// delivered, becomes a dead letter with it, or takes its place if it is abandoned.
//
// # The spool
//
// With a Spool, the bytes of growing batches move to disk once they take much of the budget.
// They become pieces, of which a batch has slices. An index of each piece's offsets stays in
// memory, so a batch is split, settled and abandoned without being read, in the states above.
//
// Only its id needs its bytes. So on its way to Sealing a spooled batch is Scanning, while
// a Task reads it. A batch of groups is Scanning while a Task merges it.
//
// # Invariants
//
// The simulator, in test/sim, checks these after every event.
//
//  1. The committed offset never passes an unsettled record.
//  2. Only an acknowledgement from the sink or the DLQ settles an admitted record,
//     or a repeat of it.
//  3. Within an ordering domain, only the oldest records are in a buffer or a
//     write. A record that goes again takes the later ones of its domain along.
//  4. A sealed batch is written only once Kafka has its seal, and Kafka keeps the
//     seal until the same commit says what became of its records.
//  5. A result for a dropped partition changes no commit and no later assignment.
//  6. Every byte held is in the budget, and a full budget never stops the work
//     that would free it. Stuck partitions never stop a healthy one.
//  7. The work for a record does not grow with the number of partitions, open
//     buffers or writes in flight. This one is checked in cost_test.go. A commit,
//     though, visits every partition, and every run of one that has changed.
//
// # The parts
//
// The engine only routes events. Each package under internal owns some state,
// and has its invariants beside its fields. It imports only those above it here.
//
//	ledger      a partition's unsettled offsets, and so the held one
//	checkpoint  the commit metadata's encoding, and its size limit
//	queue       queues by arrival and by deadline
//	budget      the memory held, its reserve, and paused partitions
//	ordering    whose turn it is within an ordering domain
//	fault       what a result says, and a batch's history of failures
//	spill       pieces: records on their way to the spool, in it, and read back
//	batch       batches and their bytes; the one place where records move
//	buffering   open buffers, and records that wait for their turn
//	merging     closed groups that gather to be merged; which of them are partial
//	dedupe      ids that were delivered, and repeats that wait for a fate
//	sealer      what to commit, and seals
//	dispatch    which batch gets the next slot, and when; breakers; crash isolation; the witness
//	outcome     what a result leads to: settle, retry, split, hold or dead letter
//
// A batch goes from buffering through sealer and dispatch to outcome.
//
// # Glossary
//
//	settled      delivered, replaced by or a repeat of a delivered record, in the DLQ, or dropped by a transform
//	held offset  a partition's oldest unsettled offset, which is what it commits
//	run          neighbouring unsettled records of one partition, in one batch
//	buffer       a batch that is still open
//	group        the records that may share a buffer, by group_by
//	domain       records that must arrive in order: a key, or a partition in a group
//	loose run    some of the records between two offsets, which saves memory when groups interleave
//	piece        records that were spilled together, up to about 512 KiB of them
//	frame        records packed end to end, as a sink gets them
//	split        to cut a batch in two or more, most often to find the records that the sink rejects
//	post         one write of dead letters to the DLQ
//	breaker      what slows new batches to a trickle during an outage
//	suspect      a batch that may have crashed the plugin, and is sent alone
//	probe        a copy of another record, sent to see whether the sink works at all
//	witness      the last record delivered, which is kept to be a probe
//	hold         keeping rejected records from the DLQ until something succeeds
//	conviction   a suspect's crash just after the plugin answered for another record
//	seal         a batch's offsets and digest, committed before it is written
//	lineage      a random number in the commit, which makes batch ids new after a reset
//	checkpoint   an offset and its metadata, to be committed
package delivery
