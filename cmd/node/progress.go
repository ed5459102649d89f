package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/braidcdc/braid/internal/logging"
	"github.com/braidcdc/braid/internal/status"
	"github.com/braidcdc/braid/internal/wait"
)

const (
	progressTick     = 500 * time.Millisecond
	progressLogPause = 10 * time.Second
)

// showCopyProgress follows the pipeline's copies until stop is called: as a bar
// on a terminal, else as a log line now and then.
func showCopyProgress(ctx context.Context, report func() status.Report, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for wait.Sleep(ctx, progressTick) {
			if r := report(); r.Copying() && (r.Leader == r.Node || r.Leader == "") {
				followCopy(ctx, report, log)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func followCopy(ctx context.Context, report func() status.Report, log *slog.Logger) {
	show := logProgress(log)
	// Events on the same terminal would tear the bar apart.
	eventsShow := report().Sink == "stdout" && term.IsTerminal(int(os.Stdout.Fd()))
	if logging.OnTerminal(log) && !eventsShow {
		var remove func()
		show, remove = drawProgress(log)
		defer remove()
	}
	var tracker status.CopyTracker
	for r := report(); r.Copying() && ctx.Err() == nil; r = report() {
		show(tracker.Update(r))
		wait.Sleep(ctx, progressTick)
	}
}

func logProgress(log *slog.Logger) func(status.CopyProgress) {
	last := time.Now()
	return func(p status.CopyProgress) {
		if time.Since(last) >= progressLogPause {
			last = time.Now()
			log.Info("copying", "table", p.Table, "tables_left", p.Tables, "rows", p.Rows, "rows_estimated", p.Total,
				"rows_per_second", int(p.Rate), "time_left", p.Left.String())
		}
	}
}

func drawProgress(log *slog.Logger) (show func(status.CopyProgress), remove func()) {
	display := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(30))
	restore := logging.Divert(log, display)
	var label atomic.Value
	label.Store("")
	bar := display.AddBar(0, mpb.BarRemoveOnComplete(), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return label.Load().(string) })))
	show = func(p status.CopyProgress) {
		label.Store(fmt.Sprintf("%d of about %d rows, %.0f/s, %s left: %s", p.Rows, p.Total, p.Rate, p.Left, logging.Printable(p.Table)))
		bar.SetTotal(int64(p.Total), false)
		bar.SetCurrent(int64(p.Rows))
	}
	return show, func() {
		restore()
		bar.Abort(true)
		display.Wait()
	}
}
