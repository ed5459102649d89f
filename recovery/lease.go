package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/wait"
)

// ErrFenced means that this process no longer leads, or that it has begun a
// later epoch.
var ErrFenced = errors.New("the lease or the epoch has passed to a successor")

const (
	renewEvery     = 400 * time.Millisecond
	pollEvery      = 100 * time.Millisecond
	releaseTimeout = time.Second
)

// Lease is the right to lead a pipeline. It is safe for concurrent use.
type Lease struct {
	store  *Store
	holder holder

	ctx      context.Context
	end      context.CancelCauseFunc
	renewer  sync.WaitGroup
	released sync.Once

	// Writes share the gate, and Begin and Release close it. That is the fence
	// within a process; the backend has the one between processes.
	gate  sync.RWMutex
	epoch uint64
}

// Lead takes the lease for node, and keeps it until Release, even after ctx ends.
// It calls waiting, which may be nil, each time it finds a new holder in its way.
//
// In a database it waits as long as it takes, through outages too. A folder is
// for one process, so there it gives up after a few seconds.
func (s *Store) Lead(ctx context.Context, node string, waiting func(holder string)) (*Lease, error) {
	claim := holder{id: rand.Text(), node: cmp.Or(node, "unnamed")}
	began, patience := time.Now(), s.backend.terms().patience
	var lastRival string
	var failing bool
	for {
		rival, since, err := s.backend.acquire(ctx, claim)
		switch {
		case err == nil && rival == "":
			return s.hold(ctx, claim, since), nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case fault.IsFinal(err), err != nil && patience > 0:
			return nil, err
		case err != nil:
			if !failing {
				slog.Warn("waiting for the state store", "error", err)
			}
		case patience > 0 && time.Since(began) > patience:
			return nil, fault.Fatal("the state in %s is locked by %s: stop that process, "+
				"or give this one another --state or --pipeline", s.place, rival)
		case rival != lastRival && waiting != nil:
			lastRival = rival
			waiting(rival)
		}
		failing = err != nil
		if !wait.Sleep(ctx, pollEvery) {
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Store) hold(ctx context.Context, claim holder, since time.Time) *Lease {
	l := &Lease{store: s, holder: claim}
	l.ctx, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if duration := s.backend.terms().duration; duration > 0 {
		l.renewer.Go(func() { l.renew(since, duration) })
	}
	return l
}

// renew counts each term from before it was asked for, so that the lease ends
// here no later than it does on the store's clock.
func (l *Lease) renew(since time.Time, duration time.Duration) {
	lapse := time.AfterFunc(time.Until(since.Add(duration)), func() { l.end(ErrFenced) })
	defer lapse.Stop()
	for next := renewEvery; wait.Sleep(l.ctx, next); {
		asked := time.Now()
		// Half a term leaves time to try again on a new connection.
		ctx, cancel := context.WithTimeout(l.ctx, duration/2)
		err := l.store.backend.renew(ctx, l.holder)
		cancel()
		switch {
		case err == nil:
			lapse.Reset(time.Until(asked.Add(duration)))
			next = renewEvery - time.Since(asked)
		case errors.Is(err, ErrFenced):
			l.end(ErrFenced)
		default:
			next = pollEvery
		}
	}
}

// Context ends, with the cause ErrFenced, when the lease is lost, is not renewed
// in time, or is released.
func (l *Lease) Context() context.Context { return l.ctx }

// Release lets a waiting process lead at once. If the store cannot be reached,
// the lease runs out by itself.
func (l *Lease) Release() {
	l.released.Do(func() {
		l.end(ErrFenced)
		l.renewer.Wait()
		l.gate.Lock()
		defer l.gate.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), releaseTimeout)
		defer cancel()
		_ = l.store.backend.release(ctx, l.holder)
	})
}

// Publish stores the pipeline's status, for [Store.Status].
func (l *Lease) Publish(ctx context.Context, status []byte) error {
	l.gate.RLock()
	defer l.gate.RUnlock()
	return l.whileHeld(ctx, func(ctx context.Context) error {
		return l.store.backend.publish(ctx, l.holder, seal(status))
	})
}

// Begin starts an epoch, higher than any before, and fences all the others.
func (l *Lease) Begin(ctx context.Context) (epoch *Epoch, err error) {
	l.gate.Lock()
	defer l.gate.Unlock()
	err = l.whileHeld(ctx, func(ctx context.Context) error {
		epoch, err = l.begin(ctx)
		return err
	})
	return epoch, err
}

func (l *Lease) begin(ctx context.Context) (*Epoch, error) {
	// Reading first leaves a state that is refused untouched.
	before, _, err := l.store.load(ctx)
	if err != nil {
		return nil, err
	}
	if begun := l.store.begun.Load(); before.epoch < begun {
		return nil, fault.Fatal("the state in %s has gone back from epoch %d to %d: it was removed or replaced while in use; "+
			"put it back, or start over with an empty state and an empty sink", l.store.place, begun, before.epoch)
	}
	if before.state == nil {
		before.state = seal(nil)
	}
	if err := l.store.backend.advance(ctx, l.holder, before); err != nil {
		return nil, err
	}
	l.epoch = before.epoch + 1
	l.store.begun.Store(l.epoch)
	// The epoch before could write until a moment ago.
	after, state, err := l.store.load(ctx)
	if err != nil {
		return nil, err
	}
	if after.epoch != l.epoch {
		return nil, ErrFenced
	}
	return newEpoch(ctx, l, state)
}

// whileHeld runs do with a context that also ends with the lease.
func (l *Lease) whileHeld(ctx context.Context, do func(context.Context) error) error {
	if l.ctx.Err() != nil {
		return ErrFenced
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	err := do(ctx)
	if err != nil && l.ctx.Err() != nil {
		return ErrFenced
	}
	return err
}
