package main

import (
	"context"
	"encoding/json"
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
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/messages"
	"github.com/braidcdc/braid/recovery"
)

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
		fault.Fatal("no such checkpoint within %s: see `braid status` for the lag, or raise --timeout", c.Timeout))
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
	if name != "" {
		if err := marker.WriteOnce(ctx, s, name, 0); err != nil {
			return nil, err
		}
		return awaitMarker(ctx, store, name, last)
	}

	heads, err := readHeads(ctx, s)
	if err != nil {
		return nil, err
	}
	if !last.GetMarkerMode() {
		return awaitAnswer(ctx, store, heads)
	}
	if err := marker.WriteOnce(ctx, s, "", last.GetId()+1); err != nil {
		return nil, err
	}
	return awaitHeads(ctx, store, heads)
}

// readHeads is where the sources are now.
func readHeads(ctx context.Context, s *config.Settings) (_ map[string]*messages.Position, err error) {
	heads := map[string]*messages.Position{}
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

// awaitAnswer asks for a checkpoint at or past the heads.
func awaitAnswer(ctx context.Context, store *recovery.Store, heads map[string]*messages.Position) (answer *messages.Outcome, _ error) {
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

// awaitHeads waits for a checkpoint at or past the heads, with no request: the
// pipeline might read that only after the marker, and then cut no other checkpoint.
func awaitHeads(ctx context.Context, store *recovery.Store, heads map[string]*messages.Position) (outcome *messages.Outcome, _ error) {
	err := watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		positions := map[string]*messages.Position{}
		for _, source := range cp.GetSources() {
			positions[source.GetName()] = source.GetPosition()
		}
		for source, head := range heads {
			if !binlog.Covers(positions[source], head) {
				return false, nil
			}
		}
		outcome = &messages.Outcome{Checkpoint: cp.GetId(), Positions: positions}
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
		var report status.Report
		published, _ := store.Status(ctx)
		if json.Unmarshal(published, &report) == nil && report.Checkpoint.Aborted != nil && report.Checkpoint.Aborted.Marker == name {
			return false, errAborted(name, report.Checkpoint.Aborted.Late)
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
