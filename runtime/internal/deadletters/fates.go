package deadletters

// Fate is what has become of a letter. A record that has several letters takes the highest of their fates.
type Fate uint8

// The fates.
const (
	Pending Fate = iota
	Dismissed
	Replayed
	// Corrected is replayed, with another value than the letter has.
	Corrected
)

func (f Fate) String() string { return [...]string{"pending", "dismissed", "replayed", "corrected"}[f] }

// WasReplayed holds for a corrected letter too.
func (f Fate) WasReplayed() bool { return f >= Replayed }

// fates has the letters of each fate but Pending. A nil one has none.
type fates map[Fate]places

func (all fates) of(p Place) Fate {
	for fate := Dismissed; fate <= Corrected; fate++ {
		if all[fate].has(p) {
			return fate
		}
	}
	return Pending
}

func (all fates) set(p Place, fate Fate) {
	if fate != Pending && all[fate] == nil {
		all[fate] = places{}
	}
	for other := Dismissed; other <= Corrected; other++ {
		all[other].set(p, other == fate)
	}
}

// Tally counts letters by their fates.
type Tally struct {
	Letters int64 `json:"letters"`
	// Replayed includes Corrected.
	Replayed  int64 `json:"replayed"`
	Corrected int64 `json:"corrected"`
	Dismissed int64 `json:"dismissed"`
}

func (t *Tally) add(fate Fate) {
	t.Letters++
	switch fate {
	case Pending:
	case Dismissed:
		t.Dismissed++
	case Replayed:
		t.Replayed++
	case Corrected:
		t.Replayed++
		t.Corrected++
	}
}
