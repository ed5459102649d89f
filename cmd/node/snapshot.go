package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/dsn"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/feed"
	"github.com/braidcdc/braid/internal/ledger"
	"github.com/braidcdc/braid/internal/schema"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/messages"
	"github.com/braidcdc/braid/recovery"
)

// takeTimeout bounds the wait for a checkpoint to show that a request was taken up.
const takeTimeout = 30 * time.Second

type snapshotCommand struct {
	Table []string `arg:"" sep:"none" help:"Captured tables, as db.table globs. SOURCE=db.table means one source's."`
	Wait  bool     `help:"Return when the copies are in the sink, not when they have begun."`
}

func (snapshotCommand) Help() string {
	return `Examples:

	braid snapshot shop.orders --config braid.yml
	braid snapshot 'east=shop.*' --state /var/lib/braid --wait`
}

func (c snapshotCommand) Run(ctx context.Context, s *config.Settings, log *slog.Logger) error {
	store, err := openRunning(ctx, s)
	if err != nil {
		return err
	}
	defer store.Close()
	last, err := latestCheckpoint(ctx, store)
	if err != nil {
		return err
	}
	copies, err := c.match(ctx, store, last)
	if err != nil {
		return err
	}
	for source, tables := range copies {
		news := "the pipeline has the request; see `braid status` for its progress"
		if c.Wait {
			news, err = "the copies are in the sink", requestCopies(ctx, store, source, tables)
		} else {
			err = startCopies(ctx, store, source, tables, last.GetMarkerMode())
		}
		if err != nil {
			return err
		}
		log.Info(news, "source", source, "tables", len(tables))
	}
	return nil
}

// match finds the captured tables that the arguments name, by source.
func (c snapshotCommand) match(ctx context.Context, store *recovery.Store, cp *messages.Checkpoint) (map[string][]*messages.Copy, error) {
	copies, unmatched := map[string][]*messages.Copy{}, slices.Clone(c.Table)
	running := published(ctx, store).Sources
	for _, source := range cp.GetSources() {
		// A checkpoint also keeps the sources that this run leaves out, and files have no rows to copy.
		if running != nil && !slices.ContainsFunc(running, func(s status.Source) bool {
			return s.Name == source.GetName() && strings.HasPrefix(s.Address, dsn.MySQL)
		}) {
			continue
		}
		_, captured, err := capturedTables(ctx, store, source)
		if err != nil {
			return nil, err
		}
		wanted := map[schema.Name]bool{}
		for _, argument := range c.Table {
			filter, err := schema.NewFilter([]string{strings.TrimPrefix(argument, source.GetName()+"=")}, nil)
			if err != nil {
				return nil, err
			}
			for _, name := range captured {
				if filter.Match(name) {
					wanted[name] = true
					unmatched = slices.DeleteFunc(unmatched, func(a string) bool { return a == argument })
				}
			}
		}
		for _, name := range captured {
			if wanted[name] {
				copies[source.GetName()] = append(copies[source.GetName()], &messages.Copy{Db: name.DB, Table: name.Table})
			}
		}
	}
	if len(unmatched) > 0 {
		return nil, fault.Usage("the pipeline captures no table on a server that matches %s: check the name, or add it to --tables and restart",
			strings.Join(unmatched, ", "))
	}
	return copies, nil
}

func capturedTables(ctx context.Context, store *recovery.Store, source *messages.SourceState) (*schema.Catalog, []schema.Name, error) {
	data, err := store.Schemas(ctx, source.GetSchemas())
	if err != nil {
		return nil, nil, err
	}
	catalog, err := schema.Unmarshal(data)
	if err != nil {
		return nil, nil, err
	}
	filter, err := schema.NewFilter(source.GetTables(), source.GetExclude())
	if err != nil {
		return nil, nil, err
	}
	return catalog, feed.Captured(catalog, filter), nil
}

func postCopies(ctx context.Context, store *recovery.Store, source string, copies []*messages.Copy) (id string, _ error) {
	request := &messages.Request{
		TimeMs: time.Now().UnixMilli(),
		Kind:   &messages.Request_Copy{Copy: &messages.CopyRequest{Source: source, Copies: copies}},
	}
	err := store.Post(ctx, request)
	return request.GetId(), err
}

// startCopies returns once a checkpoint holds the copies. In marker mode none may
// come for long, but the request is safe in the state until one does.
func startCopies(ctx context.Context, store *recovery.Store, source string, copies []*messages.Copy, markerMode bool) error {
	id, err := postCopies(ctx, store, source, copies)
	if err != nil || markerMode {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, takeTimeout, fault.Fatal(
		"the pipeline has not taken up the request within %s, but will when it next can: see `braid status` for what holds it", takeTimeout))
	defer cancel()
	return watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) { return ledger.Took(cp, id), nil })
}

// requestCopies returns once the pipeline has made the copies, and committed them.
func requestCopies(ctx context.Context, store *recovery.Store, source string, copies []*messages.Copy) error {
	id, err := postCopies(ctx, store, source, copies)
	if err != nil {
		return err
	}
	wanted := map[schema.Name]bool{}
	for _, c := range copies {
		wanted[schema.Name{DB: c.GetDb(), Table: c.GetTable()}] = true
	}
	return watchCheckpoints(ctx, store, func(cp *messages.Checkpoint) (bool, error) {
		return ledger.Took(cp, id) && !slices.ContainsFunc(ledger.Source(cp, source).GetCopies(), func(c *messages.Copy) bool {
			return wanted[schema.Name{DB: c.GetDb(), Table: c.GetTable()}]
		}), nil
	})
}
