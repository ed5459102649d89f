package main

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/recovery"
)

const statusTimeout = 30 * time.Second

type statusCommand struct {
	JSON bool `help:"Print the report as JSON, as /status serves it."`
}

func (statusCommand) Help() string {
	return `It reads only the state, and exits 0 whatever the pipeline is doing.

Examples:

	braid status --config braid.yml
	braid status --sink file://changes
	braid status --state mysql://braid:secret@db/braid --json | jq '.sources[].lag_seconds'`
}

func (c statusCommand) Run(ctx context.Context, s *config.Settings) error {
	if err := s.RequireState(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	stored, err := readStored(ctx, s)
	if err != nil {
		return err
	}
	if stored.Epoch == 0 && stored.Leader == "" && stored.Published == nil {
		return fault.Fatal("no pipeline named %s has run with the state in %s: check --state, --sink and --pipeline", s.Pipeline, s.State)
	}
	report := stored.Report(time.Now())
	if !c.JSON {
		return printStatus(os.Stdout, report, time.Now())
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func readStored(ctx context.Context, s *config.Settings) (status.Stored, error) {
	stored := status.Stored{Pipeline: s.Pipeline}
	store, err := recovery.Open(s.State, s.Pipeline)
	if err != nil {
		return stored, err
	}
	defer store.Close()
	// The lease comes first: a leader publishes its exit before it lets go.
	if stored.Leader, stored.Epoch, err = store.Leader(ctx); err != nil {
		return stored, err
	}
	if stored.Published, err = store.Status(ctx); err != nil {
		return stored, err
	}
	stored.State, err = store.State(ctx)
	return stored, err
}
