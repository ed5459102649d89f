package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/braidcdc/braid/messages"
)

func TestAStoredReportIsBelievedOnlySoFar(t *testing.T) {
	published := Report{
		Leader: "a", Phase: Running, Partitions: map[string][]int{"a": {0}}, Checkpoint: Checkpoint{ID: 4},
		Sources: []Source{{Name: "main", Connected: true}}, GapsTotal: 1, Gaps: []Incident{{Action: "stop"}},
	}
	running, _ := json.Marshal(published)
	published.Exit = &Exit{Code: 3}
	exited, _ := json.Marshal(published)
	state := &messages.State{
		Confirmed: &messages.Checkpoint{Id: 5, Sources: []*messages.SourceState{{Name: "main", Position: &messages.Position{Pos: 99}}}},
		Pending:   &messages.Checkpoint{Id: 6},
	}
	for name, c := range map[string]struct {
		published []byte
		leader    string
		phase     Phase
		exit      bool
		gaps      int
	}{
		"running":         {running, "a", Running, false, 1},
		"killed":          {running, "", Stopped, false, 1},
		"exited":          {exited, "", Stopped, true, 1},
		"started again":   {exited, "a", Starting, false, 1},
		"another leader":  {running, "b", Starting, false, 1},
		"nothing to read": {[]byte("{"), "", Stopped, false, 0},
	} {
		r := Stored{Published: c.published, Leader: c.leader, State: state}.Report(time.Now())
		live := c.phase == Running
		if r.Phase != c.phase || r.Leader != c.leader || (r.Exit != nil) != c.exit || len(r.Gaps) != c.gaps ||
			r.Sources[0].Connected != live || (len(r.Partitions) > 0) != live || r.Checkpoint.ID != 5 || r.Sources[0].Position.Pos != 99 {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestASourceThatTheRunLeavesOutIsNotShown(t *testing.T) {
	r := Report{Sources: []Source{{Name: "east"}}}
	r.SetCheckpoint(&messages.Checkpoint{Sources: []*messages.SourceState{{Name: "west"}, {Name: "east", Position: &messages.Position{Pos: 9}}}})
	if len(r.Sources) != 1 || r.Sources[0].Position.Pos != 9 {
		t.Errorf("got %+v", r.Sources)
	}
}

func TestSetCheckpointShowsNoKeyAndLeavesCopiesOfTheReport(t *testing.T) {
	r := Report{Sources: []Source{{Name: "main"}}}
	earlier := r
	key := &messages.Key{Parts: [][]byte{[]byte("secret")}}
	r.SetCheckpoint(&messages.Checkpoint{
		Id:       2,
		Outcomes: []*messages.Outcome{{Aborted: true, Marker: "m"}, {Checkpoint: 2, AlignMs: 1500}},
		Sources:  []*messages.SourceState{{Name: "main", Copies: []*messages.Copy{{Db: "a", Table: "b", Ranges: []*messages.KeyRange{{Low: key}}}}}},
	})
	text, _ := json.Marshal(r)
	if r.Sources[0].Copies[0].Table != "a.b" || r.Checkpoint.AlignSeconds != 1.5 || r.Checkpoint.Aborted.Marker != "m" ||
		strings.Contains(string(text), "secret") || earlier.Copying() {
		t.Errorf("%s", text)
	}
}

func TestCopyProgressOutlastsAFinishedTable(t *testing.T) {
	start := time.Now()
	at := func(seconds int, read uint64, copies ...Copy) Report {
		return Report{Time: start.Add(time.Duration(seconds) * time.Second), Sources: []Source{{Events: map[string]uint64{"r": read}, Copies: copies}}}
	}
	var tracker CopyTracker
	tracker.Update(at(0, 0, Copy{"a", 40, 100}, Copy{"b", 0, 100}))
	got := tracker.Update(at(8, 80, Copy{"b", 5, 100}))
	if want := (CopyProgress{Table: "b", Tables: 1, Rows: 120, Total: 200, Rate: 10, Left: 8 * time.Second}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
