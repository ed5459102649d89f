package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"syscall"

	"github.com/braidcdc/braid/actors"
	"github.com/braidcdc/braid/cluster"
	"github.com/braidcdc/braid/internal/admin"
	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/recovery"
)

type runCommand struct{}

func (runCommand) Help() string {
	return `Examples:

	# Copy a database, then follow its changes, on stdout.
	braid run --source mysql://braid:secret@db:3306/shop

	# Keep a live replica in PostgreSQL.
	braid run --source mysql://braid:secret@db:3306/shop --sink postgres://braid:secret@warehouse/analytics

	# Write what is new since the last run to files, and exit.
	braid run --config braid.yml --sink file://changes --until caught-up`
}

func (runCommand) Run(ctx context.Context, s *config.Settings, log *slog.Logger) error {
	if err := s.RequireSources(); err != nil {
		return err
	}
	driver, err := newSink(s, log)
	if err != nil {
		return err
	}
	board := status.NewBoard(firstReport(s, driver.Traits().Identity))
	if s.HTTP != "" {
		stopServing, err := admin.Serve(ctx, s.HTTP, board.Report, log)
		if err != nil {
			return err
		}
		defer stopServing()
	}
	store, err := recovery.Open(s.State, s.Pipeline)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := preflight(ctx, s, driver, store, log); err != nil || ctx.Err() != nil {
		return err
	}

	defer showCopyProgress(ctx, board.Report, log)()
	return cluster.Run(ctx, actors.Config{
		Settings: s, Store: store, Sink: driver, Board: board, Log: log,
		AfterStep: freezeOnRequest(os.Getenv("BRAID_FREEZE_FILE")),
	})
}

func firstReport(s *config.Settings, sink string) status.Report {
	r := status.Report{
		Pipeline: s.Pipeline, Node: s.Node, Phase: status.Starting, Sink: sink,
		Partitions: map[string][]int{}, Nodes: []status.Node{{Name: s.Node}},
		CheckpointIntervalSeconds: s.CheckpointInterval.Seconds(),
	}
	for _, source := range s.Sources {
		r.Sources = append(r.Sources, status.Source{Name: source.Name, Address: source.URL.String()})
	}
	if s.Parallel {
		r.MailboxSize = s.Mailbox
	}
	if s.Parallel && s.Cluster == nil {
		for partition := range s.Partitions {
			r.Partitions[s.Node] = append(r.Partitions[s.Node], partition)
		}
	}
	return r
}

// freezeOnRequest lets the chaos scripts freeze a leader between two steps of a
// checkpoint, which no signal from outside could hit. They write the name of a step
// to the file.
func freezeOnRequest(path string) func(step string) {
	if path == "" {
		return nil
	}
	return func(step string) {
		wanted, err := os.ReadFile(path)
		if err == nil && string(bytes.TrimSpace(wanted)) == step && os.Remove(path) == nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
	}
}
