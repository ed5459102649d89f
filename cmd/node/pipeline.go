package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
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
	// startPatience is how long a command waits for a pipeline that is starting.
	startPatience = time.Minute
)

// pipeline is a running pipeline, as a command reaches it through its state.
type pipeline struct {
	settings *config.Settings
	store    *recovery.Store
	log      *slog.Logger
	// report and last are its status and its checkpoint when the command began.
	report status.Report
	last   *messages.Checkpoint
	// marks says that the command may write markers to bring checkpoints about.
	marks bool
	// hinted says that the user knows why a wait for a marker may be long.
	hinted bool
}

func openStore(s *config.Settings) (*recovery.Store, error) {
	if err := s.RequireState(); err != nil {
		return nil, err
	}
	return recovery.Open(s.State, s.Pipeline)
}

// reach returns the pipeline that runs on a store, once it has a checkpoint.
func reach(ctx context.Context, s *config.Settings, store *recovery.Store, log *slog.Logger) (*pipeline, error) {
	p := &pipeline{settings: s, store: store, log: log}
	if leader, _, err := store.Leader(ctx); err != nil {
		return nil, err
	} else if leader == "" {
		return nil, errNotRunning(p.published(ctx).Exit)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience,
		fault.Fatal("the pipeline is still starting after %s: see `braid status` for what holds it", startPatience))
	defer cancel()
	return p, p.watch(ctx, func(cp *messages.Checkpoint) (bool, error) {
		// An earlier run's report may tell of other sources and settings.
		_, epoch, _ := store.Leader(ctx)
		p.last, p.report = cp, p.published(ctx)
		return p.report.Epoch >= epoch && p.report.Leader != "" && p.report.Exit == nil, nil
	})
}

func errNotRunning(exit *status.Exit) error {
	if exit != nil && exit.Cause != "" {
		return fault.Fatal("no pipeline is running on this state: it exited %d: %s", exit.Code, exit.Cause)
	}
	return fault.Fatal("no pipeline is running on this state: start it with `braid run`, and give this command the same --state and --pipeline")
}

// watch calls done with the confirmed checkpoint until it says so, for as long as
// the pipeline runs. It outlasts a failover.
func (p *pipeline) watch(ctx context.Context, done func(*messages.Checkpoint) (bool, error)) error {
	for led, ok := time.Now(), true; ok; ok = wait.Sleep(ctx, pollInterval) {
		leader, _, leaseErr := p.store.Leader(ctx)
		state, err := p.store.State(ctx)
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
			continue
		}
		// No successor gets past what needs a person.
		exit := p.published(ctx).Exit
		if time.Since(led) > failoverPatience || exit != nil && exit.Code == fault.ExitPerson {
			return cmp.Or(leaseErr, err, errNotRunning(exit))
		}
	}
	return context.Cause(ctx)
}

// latest is the confirmed checkpoint.
func (p *pipeline) latest(ctx context.Context) (latest *messages.Checkpoint, _ error) {
	err := p.watch(ctx, func(cp *messages.Checkpoint) (bool, error) {
		latest = cp
		return true, nil
	})
	return latest, err
}

// published is the leader's last status, which is empty if none can be read.
func (p *pipeline) published(ctx context.Context) (report status.Report) {
	if data, err := p.store.Status(ctx); err == nil {
		_ = json.Unmarshal(data, &report)
	}
	return report
}
