package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/braidcdc/braid/internal/binlog"
	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/dsn"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/ledger"
	"github.com/braidcdc/braid/internal/marker"
	"github.com/braidcdc/braid/messages"
	"github.com/braidcdc/braid/recovery"
)

// remarkInterval is how long a marker gets to bring about its checkpoint.
const remarkInterval = 3 * time.Second

type checkpointCommand struct {
	Name    string        `arg:"" optional:"" help:"Write a marker of this name to every source, and cut the checkpoint there."`
	Timeout time.Duration `default:"1m" help:"How long to wait."`
}

func (checkpointCommand) Help() string {
	return `Examples:

	# Load, wait until the sink has it all, then read from the sink.
	./load.sh && braid checkpoint --config braid.yml && ./report.sh

	# Cut all sources at a named marker.
	braid checkpoint closed-2026-01-31 --config braid.yml --timeout 10m`
}

func (c checkpointCommand) Run(ctx context.Context, s *config.Settings) error {
	if err := s.RequireSources(); err != nil {
		return err
	}
	if c.Timeout <= 0 {
		return fault.Usage("--timeout must be above zero, as in --timeout 5m")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout,
		fault.Fatal("no such checkpoint within %s: see `braid status` for the lag and any copy, or raise --timeout", c.Timeout))
	defer cancel()
	store, err := openRunning(ctx, s)
	if err != nil {
		return err
	}
	defer store.Close()
	outcome, err := awaitCheckpoint(ctx, s, store, c.Name)
	if err != nil {
		return err
	}
	text := fmt.Sprintln(strings.TrimSpace(fmt.Sprint("checkpoint ", outcome.GetCheckpoint(), " ", c.Name)))
	for _, source := range slices.Sorted(maps.Keys(outcome.GetPositions())) {
		p := outcome.GetPositions()[source]
		text += fmt.Sprintln(strings.TrimSpace(fmt.Sprintf("%s %s:%d %s", source, p.GetFile(), p.GetPos(), p.GetGtidSet())))
	}
	_, err = fmt.Print(text)
	return err
}

// awaitCheckpoint returns once the sink has committed all that the sources had
// when it was called.
func awaitCheckpoint(ctx context.Context, s *config.Settings, store *recovery.Store, name string) (*messages.Outcome, error) {
	last, err := latestCheckpoint(ctx, store)
	if err != nil {
		return nil, err
	}
	for _, source := range s.Sources {
		if ledger.Source(last, source.Name) == nil {
			return nil, fault.Usage("the pipeline has no source named %s: give the --source flags that it runs with", source.Name)
		}
	}
	heads, err := readHeads(ctx, s)
	if err != nil {
		return nil, err
	}
	cover := awaitAnswer
	if last.GetMarkerMode() {
		cover = awaitOwnMarker
	}
	if name == "" {
		return cover(ctx, s, store, heads)
	}
	if err := marker.WriteOnce(ctx, s, name, 0); err != nil {
		return nil, err
	}
	outcome, err := awaitMarker(ctx, store, name, last)
	if err == nil {
		last, err = latestCheckpoint(ctx, store)
	}
	if err == nil && ledger.Copying(last, heads) {
		_, err = cover(ctx, s, store, heads)
	}
	return outcome, err
}

// positions holds a position for each source, by name.
type positions = map[string]*messages.Position

func readHeads(ctx context.Context, s *config.Settings) (heads positions, err error) {
	heads = positions{}
	for _, source := range s.Sources {
		if source.URL.Scheme == dsn.File {
			continue
		}
		if heads[source.Name], err = binlog.Head(ctx, source.URL); err != nil {
			return nil, err
		}
	}
	return heads, nil
}

// awaitAnswer asks a pipeline in timer mode for a checkpoint that covers the heads.
func awaitAnswer(ctx context.Context, _ *config.Settings, store *recovery.Store, heads positions) (answer *messages.Outcome, _ error) {
	request := &messages.Request{
		TimeMs: time.Now().UnixMilli(),
		Kind:   &messages.Request_Checkpoint{Checkpoint: &messages.CheckpointRequest{Heads: heads}},
	}
	if err := store.Post(ctx, request); err != nil {
		return nil, err
	}
	// The pipeline removes a request that it has met, so this is for one given up.
	defer func() { _ = store.Withdraw(context.WithoutCancel(ctx), request.GetId()) }()
	err := watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		answer = ledger.Answer(cp, request.GetId())
		return answer != nil, nil
	})
	return answer, err
}

// awaitOwnMarker writes markers until a checkpoint covers the heads. It takes more
// than one only if that is aborted, or comes during a copy.
func awaitOwnMarker(ctx context.Context, s *config.Settings, store *recovery.Store, heads positions) (*messages.Outcome, error) {
	outcome, written := &messages.Outcome{Positions: positions{}}, time.Time{}
	err := watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		if written.IsZero() || !ledger.Covers(cp, heads) || ledger.Copying(cp, heads) {
			if time.Since(written) < remarkInterval {
				return false, nil
			}
			written = time.Now()
			return false, marker.WriteOnce(ctx, s, "", cp.GetId()+1)
		}
		outcome.Checkpoint = cp.GetId()
		for _, source := range cp.GetSources() {
			outcome.Positions[source.GetName()] = source.GetPosition()
		}
		return true, nil
	})
	return outcome, err
}

// awaitMarker waits for the outcome of a marker that was written after checkpoint last.
func awaitMarker(ctx context.Context, store *recovery.Store, name string, last *messages.Checkpoint) (outcome *messages.Outcome, _ error) {
	err := watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		for _, o := range cp.GetOutcomes() {
			if o.GetMarker() == name && o.GetCheckpoint() > last.GetId() {
				outcome = o
				return true, nil
			}
		}
		// No checkpoint need follow an aborted one, so only the status may tell of it.
		if aborted := published(ctx, store).Checkpoint.Aborted; aborted != nil && aborted.Marker == name {
			return false, errAborted(name, aborted.Late)
		}
		if slices.Contains(cp.GetAbortedMarkers(), name) {
			return false, errAborted(name, []string{"a source"})
		}
		return false, nil
	})
	return outcome, err
}

func errAborted(name string, late []string) error {
	return fault.Fatal("the checkpoint at marker %q was aborted, as %s did not reach it in time: "+
		"let it catch up or raise --align-timeout, and use a new name", name, strings.Join(late, ", "))
}
