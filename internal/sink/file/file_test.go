package file

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/braidcdc/braid/internal/fault"
	"github.com/braidcdc/braid/internal/format"
	"github.com/braidcdc/braid/internal/sink"
	"github.com/braidcdc/braid/internal/sink/sinktest"
	"github.com/braidcdc/braid/messages"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func configIn(dir string) Config {
	return Config{Dir: dir, Pipeline: "braid", Suffix: ".jsonl", SealAge: time.Hour, Encoder: must(format.New(format.Options{}))}
}

func driverIn(dir string) sink.Driver { return must(New(configIn(dir))) }

func sealedIDs(t *testing.T, dir string) (ids []int) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.jsonl"))) {
		for line := range bytes.Lines(must(os.ReadFile(path))) {
			ids = append(ids, sinktest.ID(t, line))
		}
	}
	return ids
}

func expectFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Subject {
		dir := t.TempDir()
		return sinktest.Subject{
			Driver: func() sink.Driver { return driverIn(dir) },
			Read:   func() []int { return sealedIDs(t, dir) },
		}
	})
}

func TestSealsBySizeAndAgeButNeverAnEmptySegment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, state := configIn(t.TempDir()), new(sinktest.State)
		config.SealSize = 2000
		l := state.Open(t, must(New(config)))
		l.Checkpoint(true)
		expectFiles(t, config.Dir)

		l.Write(l.Rows(1, 20)...)
		l.Checkpoint(false)
		l.Write(l.Rows(21, 21)...)
		l.Checkpoint(false)
		expectFiles(t, config.Dir, "braid.000000000001.jsonl", "braid.000000000002.1.committed", "braid.000000000002.1.open")

		time.Sleep(config.SealAge)
		state.Open(t, must(New(config))).Checkpoint(false)
		expectFiles(t, config.Dir, "braid.000000000001.jsonl", "braid.000000000002.jsonl")
	})
}

func TestASegmentThatAConsumerTookDoesNotComeBack(t *testing.T) {
	dir, state := t.TempDir(), new(sinktest.State)
	l := state.Open(t, driverIn(dir))
	l.Write(l.Rows(1, 3)...)
	l.Prepare(true)
	l.Propose()
	l.Commit()
	check(os.Remove(filepath.Join(dir, "braid.000000000001.jsonl")))

	l = state.Open(t, driverIn(dir))
	l.Write(l.Rows(4, 4)...)
	l.Checkpoint(true)
	expectFiles(t, dir, "braid.000000000002.jsonl")
}

func TestFinishesASealThatWasLinkedButNotUnlinked(t *testing.T) {
	dir, state := t.TempDir(), new(sinktest.State)
	l := state.Open(t, driverIn(dir))
	l.Write(l.Rows(1, 3)...)
	l.Prepare(true)
	l.Propose()
	check(os.Link(filepath.Join(dir, "braid.000000000001.1.open"), filepath.Join(dir, "braid.000000000001.jsonl")))
	state.Open(t, driverIn(dir))
	expectFiles(t, dir, "braid.000000000001.jsonl")
}

func TestPipelinesShareAFolder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "a.000000000001", "../A"} {
		config := configIn(dir)
		config.Pipeline = name
		l := new(sinktest.State).Open(t, must(New(config)))
		l.Write(l.Rows(1, 1)...)
		l.Checkpoint(true)
	}
	expectFiles(t, dir, "%2E%2E%2F%41.000000000001.jsonl", "a%2E000000000001.000000000001.jsonl", "a.000000000001.jsonl")
}

func TestRefusals(t *testing.T) {
	type scene struct {
		*sinktest.State
		config *Config
		open   string
	}
	for name, test := range map[string]struct {
		damage func(scene)
		want   string
	}{
		"open segment removed": {func(s scene) { check(os.Remove(s.open)) }, "is missing"},
		"open segment cut":     {func(s scene) { check(os.Truncate(s.open, 9)) }, "has 9 of its"},
		"state emptied":        {func(s scene) { s.Confirmed = nil }, "at odds"},
		"format changed":       {func(s scene) { s.config.Suffix = ".pb" }, "another format"},
		"newer receipt":        {func(s scene) { s.Confirmed.Receipt = []byte(`{"version":2}`) }, "newer braid"},
		"foreign receipt":      {func(s scene) { s.Confirmed.Receipt = []byte("?") }, "not made by a file sink"},
		"folder is a file":     {func(s scene) { s.config.Dir = s.open }, "correct the path"},
	} {
		t.Run(name, func(t *testing.T) {
			config, state := configIn(t.TempDir()), new(sinktest.State)
			l := state.Open(t, must(New(config)))
			l.Write(l.Rows(1, 3)...)
			l.Checkpoint(false)
			test.damage(scene{state, &config, filepath.Join(config.Dir, "braid.000000000001.1.open")})
			_, _, err := must(New(config)).Open(t.Context(), state.Begin(t))
			if !fault.IsFinal(err) || !strings.Contains(err.Error(), test.want) {
				t.Fatalf("got %v, want a final error with %q", err, test.want)
			}
		})
	}
}

func TestOpensVersion1(t *testing.T) {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/v1/sink")))
	state := sinktest.State{Epoch: 3, LastID: 5}
	state.Confirmed = &messages.Checkpoint{Id: 5, Receipt: must(os.ReadFile("testdata/v1/receipt.json"))}
	state.Open(t, driverIn(dir)).Checkpoint(true)
	if got := sealedIDs(t, dir); !slices.Equal(got, []int{1, 2}) {
		t.Fatalf("the folder holds rows %v", got)
	}
}
