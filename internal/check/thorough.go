package check

import (
	"context"
	"fmt"

	"github.com/braidcdc/braid/internal/binlog"
	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/ledger"
	"github.com/braidcdc/braid/internal/schema"
	"github.com/braidcdc/braid/messages"
)

// lookDeeper holds a pipeline that has run against its checkpoint, and a new one
// against its masks. Later on only the stored schemas can tell whether a mask
// fits, since it follows its column through renames.
func (c Config) lookDeeper(ctx context.Context, sources []*source, last *messages.Checkpoint, sink *Part) {
	if last == nil {
		sink.addError(checkMasks(ctx, c.Settings, sources))
		return
	}
	for _, s := range sources {
		if stored := ledger.Source(last, s.given.Name); stored != nil && s.server != nil {
			s.judgeCheckpoint(ctx, stored.GetPosition(), c.Settings.OnGap)
		}
	}
}

func (s *source) judgeCheckpoint(ctx context.Context, at *messages.Position, onGap config.Action) {
	// Whatever keeps the binlog from being read has been reported already.
	server, err := binlog.Inspect(ctx, s.given.URL)
	if err != nil || server.Holds(at) {
		return
	}
	problem := Problem{
		Cause: fmt.Sprintf("the server does not hold the checkpoint's position %s:%d, so a run meets a gap", at.GetFile(), at.GetPos()),
		Cure:  "run with --on-gap recopy to copy the tables again, or with --on-gap skip to do without those changes",
	}
	if onGap == config.Stop {
		problem.Severity, problem.ExitCode = Failure, fault.ExitPerson
	}
	s.Problems = append(s.Problems, problem)
}

func checkMasks(ctx context.Context, settings *config.Settings, sources []*source) error {
	if len(settings.DropColumns)+len(settings.HashColumns) == 0 {
		return nil
	}
	masks, err := schema.NewMasks(settings.DropColumns, settings.HashColumns)
	if err != nil {
		return err
	}
	var catalogs []*schema.Catalog
	for _, s := range sources {
		if s.server == nil {
			return nil // a mask may be meant for this one
		}
		db, err := connect(ctx, s.given.URL)
		if err != nil {
			return err
		}
		catalog, err := schema.Load(ctx, db)
		_ = db.Close()
		if err != nil {
			return err
		}
		catalogs = append(catalogs, catalog.WithMasks(masks))
	}
	return masks.CheckCaptured(sources[0].filter(capturedByAny(sources), sources[0].given.Exclude), catalogs...)
}

func capturedByAny(sources []*source) (tables []string) {
	for _, s := range sources {
		tables = append(tables, s.given.Tables...)
	}
	return tables
}
