package dlq

import "testing"

func TestDismissedLettersAreReplayedOnlyOnPurpose(t *testing.T) {
	s := newScene(t)
	letters := s.letters(4)
	s.post(0, letters...)
	s.post(1, letters[1]) // a repeat
	s.replay(counts{Replayed: 1}, "--offset", "0")

	s.run(2, "dismiss", "--any-connector").wantText("--all")
	s.run(2, "dismiss", "--all", "--offset", "1").wantText("--all alone")
	s.run(2, "dismiss", "--cause", "").wantText("--cause is empty")
	s.run(0, "dismiss", "--cause", "mistyped", "--dry-run").wantText("no letter matches")
	s.run(0, "dismiss", "--all", "--dry-run").wantText("4 letters would be dismissed")
	s.run(0, "dismiss", "--offset", "0-2").wantText("3 letters dismissed, 1 left out as replayed", "no such order")
	s.run(0, "list").wantText("5 letters", "1 replayed, 3 dismissed, 1 pending")
	s.run(0, "show", "--dismissed").wantText("no; it was dismissed")
	if pending := s.list("--pending"); pending.Letters != 1 {
		t.Fatalf("got %+v", pending)
	}
	s.want(s.replay(counts{Replayed: 2, Dismissed: 3}, "--again"), "v0", "v3")

	// One that fails stays dismissed.
	s.http.Refuse("v2", 422)
	s.want(s.replay(counts{Replayed: 1, FailedAgain: 1, Repeats: 1}, "--dismissed"), "v1")
	if listed := s.list(); listed.Replayed != 4 || listed.Dismissed != 1 {
		t.Fatalf("got %+v", listed)
	}
	// The repeat's own receipt still says dismissed, and must not hide the record now.
	s.want(s.replay(counts{Replayed: 1, Repeats: 1}, "--again", "--offset", "1"), "v1")
}
