package main

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/internal/wait"
	"github.com/braidcdc/braid/messages"
	"github.com/braidcdc/braid/recovery"
)

const (
	pollInterval = 40 * time.Millisecond
	// failoverPatience is how long a pipeline may be without a leader while a
	// command waits for it.
	failoverPatience = 10 * time.Second
)

func errNotRunning() error {
	return fault.Fatal("no pipeline is running on this state: start it with `braid run`, and give this command the same --state and --pipeline")
}

// openRunning opens the state of a pipeline that is running.
func openRunning(ctx context.Context, s *config.Settings) (*recovery.Store, error) {
	if err := s.RequireState(); err != nil {
		return nil, err
	}
	store, err := recovery.Open(ctx, s.State, s.Pipeline)
	if err != nil {
		return nil, err
	}
	leader, _, err := store.Leader(ctx)
	if err == nil && leader == "" {
		err = errNotRunning()
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// watchCheckpoints calls done with the confirmed checkpoint until it says so, for
// as long as the pipeline runs. It outlasts a failover.
func watchCheckpoints(ctx context.Context, store *recovery.Store, done func(*messages.Checkpoint) (bool, error)) error {
	for led, ok := time.Now(), true; ok; ok = wait.Sleep(ctx, pollInterval) {
		leader, _, _ := store.Leader(ctx)
		state, err := store.State(ctx)
		if fault.IsFinal(err) {
			return err
		}
		if cp := state.GetConfirmed(); cp != nil {
			if finished, err := done(cp); finished || err != nil {
				return err
			}
		}
		if leader != "" {
			led = time.Now()
		} else if time.Since(led) > failoverPatience {
			return errors.Join(errNotRunning(), err)
		}
	}
	return context.Cause(ctx)
}

// latestCheckpoint returns the confirmed checkpoint, as soon as there is one.
func latestCheckpoint(ctx context.Context, store *recovery.Store) (latest *messages.Checkpoint, _ error) {
	err := watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		latest = cp
		return true, nil
	})
	return latest, err
}

// published is the leader's last status, which is empty if none can be read.
func published(ctx context.Context, store *recovery.Store) (report status.Report) {
	if data, err := store.Status(ctx); err == nil {
		_ = json.Unmarshal(data, &report)
	}
	return report
}
