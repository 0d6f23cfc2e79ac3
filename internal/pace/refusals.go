package pace

import "time"

const (
	// leastServed is how many writes it takes to measure a rate.
	leastServed = 16
	// leastMeasured is how long it takes. A quota is often for each second, and a part of one may hold all of it or none.
	leastMeasured = time.Second
	// mostUsual is the largest share of writes that is taken to be refused at any load.
	mostUsual = 0.35
	// usualFor is for how many writes that finding stands.
	usualFor = 5000
	// chanceRefusals is how many more than the usual may be bad luck.
	chanceRefusals = 4
)

// slowdowns are the shares of the rate served that are tried in turn. If refusals go on even
// at the last, they do not come from the load.
var slowdowns = []float64{0.96, 0.8, 0.5}

// refusals tells those that the load causes from those that come at any load, as for a bad key.
type refusals struct {
	// usual is the share of writes that is refused whatever the limit, and left counts down the writes for which that stands.
	usual float64
	left  int
	// probation counts down those in which it falls if there are more refusals than it explains.
	probation int
	// excess is by how many the recent refusals pass twice the usual odds.
	excess float64
	episode
}

// episode is refusals with no increase between them.
type episode struct {
	// The writes are counted from since, which is the first refusal and later the first slowdown.
	begun            bool
	since            time.Duration
	started, refused int
	// cuts counts those of the limit, and slowed those of rate, which is what was served before any.
	cuts, slowed int
	rate         float64
	// backedOff says that a spacing from before has been widened.
	backedOff bool
}

func (r *refusals) age() {
	if r.left, r.probation = max(r.left-1, 0), max(r.probation-1, 0); r.left == 0 {
		r.usual, r.excess = 0, 0
	}
}

func (r *refusals) serve() {
	r.age()
	r.excess = max(r.excess-2*r.usual/(1-r.usual), 0)
}

// ignore takes a write out of the count. It may be a retry that was refused, and must not pass for one that was taken.
func (r *refusals) ignore(started time.Duration) {
	if r.begun && started > r.since {
		r.started--
	}
}

// excessive counts a refusal, and says whether there are more than usual.
func (r *refusals) excessive(now, started time.Duration) bool {
	if r.age(); started >= r.since {
		r.refused++
	}
	if r.excess = min(r.excess+1, 2*chanceRefusals); r.usual > 0 && r.excess <= chanceRefusals/(1-r.usual) {
		return false
	}
	if r.probation > 0 {
		r.usual = 0
	}
	if !r.begun {
		r.episode = episode{begun: true, since: now}
	}
	return true
}

// accept takes a share of the writes to be refused at any load.
func (r *refusals) accept(share float64, probation int) {
	*r = refusals{usual: share, left: usualFor, probation: probation}
}

// refuted says that the last such finding has fallen, and would otherwise still stand.
func (r *refusals) refuted() bool { return r.left > 0 && r.usual == 0 }

type remedy int

const (
	wait     remedy = iota // too little is known
	slowDown               // writes are to be spaced out
	giveUp                 // the refusals are usual from now on
)

// nextRate returns, with slowDown, the writes a second to try next. least is known to have been served.
func (r *refusals) nextRate(now time.Duration, least float64) (float64, remedy) {
	taken := r.started - r.refused
	if taken < leastServed*(r.slowed+1) || now-r.since < leastMeasured {
		return 0, wait
	}
	share := float64(r.refused) / float64(r.started)
	if r.slowed == len(slowdowns) && share <= mostUsual {
		r.accept(share, 0)
		return 0, giveUp
	}
	if r.slowed == 0 || r.slowed == len(slowdowns) {
		rate := max(r.rateTaken(now), least) / (1 - r.usual)
		r.episode = episode{begun: true, since: now, cuts: r.cuts, rate: rate}
	}
	r.slowed++
	return r.rate * slowdowns[r.slowed-1], slowDown
}

// rateTaken returns the writes a second that were not refused, from the episode's start until then.
func (r *refusals) rateTaken(until time.Duration) float64 {
	return float64(r.started-r.refused) / (until - r.since).Seconds()
}

func (r *refusals) endEpisode() { r.episode = episode{} }
