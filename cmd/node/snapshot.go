package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/braidcdc/braid/internal/config"
	"github.com/braidcdc/braid/internal/dsn"
	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/schema"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/messages"
)

type snapshotCommand struct {
	Table []string `arg:"" sep:"none" help:"Captured tables, as db.table globs. SOURCE=db.table means one source's."`
	Wait  bool     `help:"Return when the copies are in the sink, not when they have begun."`
	markerFlag
}

func (snapshotCommand) Help() string {
	return `Examples:

	braid snapshot shop.orders --config braid.yml
	braid snapshot 'east=shop.*' --state /var/lib/braid --wait`
}

func (c snapshotCommand) Run(ctx context.Context, s *config.Settings, log *slog.Logger) error {
	store, err := openStore(s)
	if err != nil {
		return err
	}
	defer store.Close()
	p, err := reach(ctx, s, store, log)
	if err == nil {
		err = p.permitMarkers(c.WriteMarkers)
	}
	if err != nil {
		return err
	}
	copies, err := c.match(ctx, p)
	if err != nil {
		return err
	}
	for source, tables := range copies {
		news := "the pipeline has the request; see `braid status` for its progress"
		if c.Wait {
			news, err = "the copies are in the sink", p.makeCopies(ctx, source, tables)
		} else {
			err = p.startCopies(ctx, source, tables)
		}
		if err != nil {
			return err
		}
		log.Info(news, "source", source, "tables", len(tables))
	}
	return nil
}

// match finds the captured tables that the arguments name, by source.
func (c snapshotCommand) match(ctx context.Context, p *pipeline) (map[string][]*messages.Copy, error) {
	copies, unmatched := map[string][]*messages.Copy{}, slices.Clone(c.Table)
	for _, source := range p.last.GetSources() {
		// A checkpoint also keeps the sources that this run leaves out, and files have no rows to copy.
		if !slices.ContainsFunc(p.report.Sources, func(s status.Source) bool {
			return s.Name == source.GetName() && strings.HasPrefix(s.Address, dsn.MySQL)
		}) {
			continue
		}
		_, captured, err := capturedTables(ctx, p.store, source)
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
