package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The kinds of fault that the validator finds.
var (
	errLost     = errors.New("lost")
	errRepeated = errors.New("repeated")
	errOrder    = errors.New("out of order")
	errTotal    = errors.New("wrong total")
)

// record is a row of either table.
type record struct {
	ID       int `json:"id"`
	Balance  int `json:"balance"`
	Version  int `json:"version"`
	Postings int `json:"postings"`
}

type place struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	File  string `json:"file"`
	Pos   int    `json:"pos"`
	Row   int    `json:"row"`
}

type event struct {
	ID         string `json:"id"`
	Op         string `json:"op"`
	Before     record `json:"before"`
	After      record `json:"after"`
	Source     place  `json:"source"`
	Checkpoint struct {
		Aborted bool `json:"aborted"`
	} `json:"checkpoint"`
}

// books is what the output has shown of one shard.
type books struct {
	accounts map[int]record
	// entry is the ledger's last, of which due postings have yet to come.
	entry record
	due   int
	last  place
}

// validator judges a stream by nothing but its events.
type validator struct {
	bank
	books         map[string]*books
	ids           map[string]bool
	known, sum    int
	totals, reads int
}

func newValidator(b bank) *validator {
	return &validator{bank: b, books: map[string]*books{}, ids: map[string]bool{}}
}

func (b bank) checkFolder(dir string) (string, error) {
	segments, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil {
		return "", err
	}
	v := newValidator(b)
	for _, path := range segments {
		// The end of a segment is a state that readers have seen.
		if err := cmp.Or(v.takeSegment(path), v.checkTotal()); err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
	}
	return fmt.Sprintf("%d events, %d of them copied rows: nothing lost, repeated or reordered, and the total was %d all %d times",
		len(v.ids), v.reads, b.total(), v.totals), v.finish()
}

func (v *validator) takeSegment(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for n := 1; lines.Scan(); n++ {
		var e event
		if err = json.Unmarshal(lines.Bytes(), &e); err == nil {
			err = v.take(&e)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	return lines.Err()
}

func (v *validator) take(e *event) error {
	if v.ids[e.ID] {
		return fmt.Errorf("%w: event %s", errRepeated, e.ID)
	}
	v.ids[e.ID] = true
	if e.Op == "checkpoint" {
		if e.Checkpoint.Aborted {
			return nil
		}
		return v.checkTotal()
	}
	b := v.books[e.Source.Name]
	if b == nil {
		b = &books{accounts: map[int]record{}}
		v.books[e.Source.Name] = b
	}
	if cmp.Or(cmp.Compare(e.Source.File, b.last.File), cmp.Compare(e.Source.Pos, b.last.Pos)) < 0 {
		return fmt.Errorf("%w: event %s comes after %s:%d", errOrder, e.ID, b.last.File, b.last.Pos)
	}
	b.last = e.Source
	switch e.Op + " " + e.Source.Table {
	case "begin ", "r ledger":
		return nil
	case "commit ":
		return v.commit(b)
	case "c ledger":
		return b.enter(e.After)
	case "u accounts":
		return v.post(b, e)
	case "r accounts":
		v.reads++
		return v.set(b, e.After, e.After)
	default:
		return fmt.Errorf("the load makes no event like %s, a %q on %q", e.ID, e.Op, e.Source.Table)
	}
}

func (b *books) enter(entry record) error {
	switch {
	case entry.ID <= b.entry.ID:
		return fmt.Errorf("%w: ledger entry %d follows %d", errRepeated, entry.ID, b.entry.ID)
	case entry.ID > b.entry.ID+1 || b.due > 0:
		return fmt.Errorf("%w or %w: ledger entry %d follows %d", errLost, errOrder, entry.ID, b.entry.ID)
	}
	b.entry, b.due = entry, entry.Postings
	return nil
}

// post expects the postings in the order of their row numbers, after their entry.
func (v *validator) post(b *books, e *event) error {
	if want := 1 + b.entry.Postings - b.due; b.due == 0 || e.Source.Row != want {
		return fmt.Errorf("%w or %w: event %s is not posting %d of entry %d", errLost, errOrder, e.ID, want, b.entry.ID)
	}
	b.due--
	return v.set(b, e.Before, e.After)
}

func (v *validator) set(b *books, before, after record) error {
	held, known := b.accounts[after.ID]
	switch {
	case !known:
		v.known++
	case before.Version < held.Version:
		return fmt.Errorf("%w or %w: an account goes back from %+v to %+v", errRepeated, errOrder, held, before)
	case before != held:
		return fmt.Errorf("%w: an account jumps from %+v to %+v", errLost, held, before)
	}
	b.accounts[after.ID], v.sum = after, v.sum+after.Balance-held.Balance
	return nil
}

func (v *validator) commit(b *books) error {
	if b.due > 0 {
		return fmt.Errorf("%w: %d postings of ledger entry %d", errLost, b.due, b.entry.ID)
	}
	if v.shards > 1 {
		return nil
	}
	return v.checkTotal()
}

// checkTotal has nothing to say while the accounts are being copied.
func (v *validator) checkTotal() error {
	if v.known < v.shards*v.accounts {
		return nil
	}
	if v.totals++; v.sum != v.total() {
		return fmt.Errorf("%w: the bank holds %d, not %d", errTotal, v.sum, v.total())
	}
	return nil
}

func (v *validator) finish() error {
	if want := v.shards * v.accounts; v.known != want {
		return fmt.Errorf("%w: the output has %d of %d accounts", errLost, v.known, want)
	}
	for name, b := range v.books {
		if b.entry.ID == 0 || b.entry.Postings != 0 {
			return fmt.Errorf("%w: the ledger of %s ends at entry %d, before the closing one", errLost, name, b.entry.ID)
		}
	}
	return v.checkTotal()
}
