package verify

import "context"

// rounds is how many checkpoints a difference must outlast. A row that flips
// between two values all the time passes for a still one with a chance of at most
// one in four each round.
const rounds = 10

// digest sums the rows that have one key, or that fall in one bucket.
type digest struct {
	sum  uint64
	rows int
}

// reading is the digests of some keys or buckets. One with no rows is absent.
type reading[K comparable] map[K]digest

func (r reading[K]) add(at K, hash uint64) { r[at] = digest{r[at].sum + hash, r[at].rows + 1} }

// differing lists where two readings disagree.
func differing[K comparable](a, b reading[K]) (places []K) {
	for at, d := range a {
		if b[at] != d {
			places = append(places, at)
		}
	}
	for at := range b {
		if _, both := a[at]; !both {
			places = append(places, at)
		}
	}
	return places
}

// watch rereads places that seemed to differ.
type watch[K comparable] struct {
	source, target func(context.Context, []K) (reading[K], error)
	// barrier returns once the target has all that the source had at the call.
	barrier func(context.Context) error
}

// verdict is what a watch found.
type verdict[K comparable] struct {
	// differ are the places that stood still and unequal, as in source and target.
	differ         []K
	source, target reading[K]
	// moving counts those that were never seen equal, but kept changing.
	moving int
}

// settle reads the source, passes the barrier, and reads the target and the source
// again. If the source has not changed, the target must equal it.
func (w watch[K]) settle(ctx context.Context, places []K) (v verdict[K], err error) {
	if len(places) == 0 {
		return v, nil
	}
	if v.source, err = w.source(ctx, places); err != nil {
		return v, err
	}
	v.differ = places
	for round := 0; round < rounds && len(v.differ) > 0; round++ {
		if err := w.barrier(ctx); err != nil {
			return v, err
		}
		target, err := w.target(ctx, v.differ)
		if err != nil {
			return v, err
		}
		source, err := w.source(ctx, v.differ)
		if err != nil {
			return v, err
		}
		v.sift(source, target)
	}
	return v, nil
}

func (v *verdict[K]) sift(source, target reading[K]) {
	var still []K
	for _, at := range v.differ {
		switch {
		case target[at] == v.source[at], target[at] == source[at]:
		case source[at] != v.source[at], v.target != nil && target[at] != v.target[at]:
			v.moving++
		default:
			still = append(still, at)
		}
	}
	v.differ, v.source, v.target = still, source, target
}
