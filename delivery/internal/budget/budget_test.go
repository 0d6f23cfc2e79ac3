package budget

import "testing"

func resumed(b *Budget, writing bool) any {
	return b.NextResumed(writing, func(owner any) bool {
		b.SetPause(owner.(*Share), Running)
		return true
	})
}

func paused(b *Budget, reason Pause) *Share {
	s := new(Share)
	s.Owner = s
	b.SetPause(s, reason)
	return s
}

func TestAPauseForMemoryEndsWhenEnoughIsFree(t *testing.T) {
	for _, c := range []struct {
		used            int64
		writing, resume bool
	}{{700, false, false}, {699, false, true}, {600, true, false}, {599, true, true}} {
		var b Budget
		b.Resize(800, 1)
		b.Add(c.used)
		s := paused(&b, Memory)
		if (resumed(&b, c.writing) == s) != c.resume {
			t.Errorf("%+v: it is %q", c, s.Paused())
		}
	}
}

func TestOtherPausesAreLookedAtOnceAfterProgress(t *testing.T) {
	var b Budget
	b.Resize(800, 2)
	idle, moving := paused(&b, ReadAhead), paused(&b, Metadata)
	b.Progressed(moving)
	b.Progressed(moving)
	if first, second := resumed(&b, false), resumed(&b, false); first != moving || second != nil || idle.Paused() != ReadAhead {
		t.Errorf("it resumed %v and then %v", first, second)
	}
}

func TestBuffersAreFlushedOnlyIfTooLittleIsLeaving(t *testing.T) {
	var b Budget
	b.Resize(800, 1)
	if b.Add(699); b.NeedsFlush(0) {
		t.Error("it flushes below seven eighths")
	}
	if b.Add(1); !b.NeedsFlush(100) || b.NeedsFlush(101) {
		t.Error("at seven eighths, it does not flush until an eighth is leaving")
	}
}

func TestTheReserveIsForPartitionsThatHoldLittle(t *testing.T) {
	var b Budget
	b.Resize(8000, 10)
	b.Admitted(new(Share), Slab{Records: 1, Bytes: 10, Cost: 10})
	for _, c := range []struct{ add, holds, room int64 }{
		{6000, 5000, 1000}, // the rest of the pool
		{1000, 5000, 0},
		{0, 20, 30},   // the rest of a fair share
		{2000, 0, 50}, // a buffer has grown past the limit
	} {
		if b.Add(c.add); b.Room(c.holds) != c.room {
			t.Errorf("%+v: with %d used, the room is %d", c, b.Used(), b.Room(c.holds))
		}
	}

	large := new(Share)
	if b.Admitted(large, Slab{Records: 1, Bytes: 1000, Cost: 1000, FromReserve: true}); b.Room(0) != 0 {
		t.Error("more than an eighth may be borrowed beyond the limit")
	}
	if b.Repay(large, 0); b.Room(0) == 0 {
		t.Error("the reserve was not given back")
	}
}
