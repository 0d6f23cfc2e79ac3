package budget

import "testing"

func resumed(b *Budget, writing bool) any {
	return b.NextResumed(writing, func(owner any) bool {
		b.SetPause(owner.(*Share), Running, false)
		return true
	})
}

func paused(b *Budget, reason Pause, selfEnding bool) *Share {
	s := new(Share)
	s.Owner = s
	b.SetPause(s, reason, selfEnding)
	return s
}

func TestAPauseForMemoryEndsWhenEnoughIsFree(t *testing.T) {
	for _, c := range []struct {
		used            int64
		writing, resume bool
	}{{800, false, false}, {799, false, true}, {700, true, false}, {699, true, true}} {
		var b Budget
		b.Resize(800, 1)
		b.Add(c.used)
		s := paused(&b, Memory, false)
		if b.Progressed(s); (resumed(&b, c.writing) == s) != c.resume {
			t.Errorf("%+v: it is %q", c, s.Paused())
		}
	}
}

func TestOtherPausesAreLookedAtOnceAfterProgress(t *testing.T) {
	var b Budget
	b.Resize(800, 2)
	idle, moving := paused(&b, ReadAhead, true), paused(&b, Metadata, true)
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
