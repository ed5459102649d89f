package main

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

var twoAccounts = bank{accounts: 2, shards: 1}

// soundStream copies two accounts, makes three transfers and closes the books.
func soundStream() (events []event) {
	add := func(pos, row int, op, table string, before, after record) {
		events = append(events, event{
			ID: fmt.Sprint(pos, op, row), Op: op, Before: before, After: after,
			Source: place{Name: "main", Table: table, File: "binlog.000001", Pos: pos, Row: row},
		})
	}
	accounts := []record{{ID: 0, Balance: openingBalance}, {ID: 1, Balance: openingBalance}}
	for i, account := range accounts {
		add(0, i, "r", "accounts", record{}, account)
	}
	for entry, amounts := range [][]int{{-5, 5}, {7, -7}, {-1, 1}, {}} {
		add(entry+1, 0, "c", "ledger", record{}, record{ID: entry + 1, Postings: len(amounts)})
		for i, amount := range amounts {
			before := accounts[i]
			accounts[i].Balance, accounts[i].Version = before.Balance+amount, before.Version+1
			add(entry+1, i+1, "u", "accounts", before, accounts[i])
		}
		add(entry+1, 0, "commit", "", record{}, record{})
	}
	return events
}

func validate(b bank, events []event) error {
	v := newValidator(b)
	for i := range events {
		if err := v.take(&events[i]); err != nil {
			return err
		}
	}
	return v.finish()
}

func TestValidatorFindsEveryPlantedFault(t *testing.T) {
	sound := soundStream()
	if err := validate(twoAccounts, sound); err != nil {
		t.Fatal(err)
	}
	expect := func(fault string, events []event, want ...error) {
		t.Helper()
		err := validate(twoAccounts, events)
		if !slices.ContainsFunc(want, func(kind error) bool { return errors.Is(err, kind) }) {
			t.Errorf("%s: got %v, want one of %v", fault, err, want)
		}
	}
	for i, e := range sound {
		expect("repeat of "+e.ID, slices.Insert(slices.Clone(sound), i, e), errRepeated)
		if e.Op != "c" && e.Op != "u" {
			continue
		}
		expect("loss of "+e.ID, slices.Delete(slices.Clone(sound), i, i+1), errLost)
		expect("end before "+e.ID, sound[:i], errLost)
		again := e
		again.ID += " again"
		expect("repeat under a new id of "+e.ID, slices.Insert(slices.Clone(sound), i, again), errRepeated, errOrder)
		for j := range i {
			if swapped := slices.Clone(sound); sound[j].Op != "commit" {
				swapped[i], swapped[j] = swapped[j], swapped[i]
				expect("swap of "+e.ID+" and "+sound[j].ID, swapped, errOrder, errLost)
			}
		}
	}
	expect("loss of a transaction", slices.Delete(slices.Clone(sound), 6, 10), errLost)
	sound[3].After.Balance++
	expect("money from nowhere", sound, errTotal)
}

func TestShardsMustBeWholeAtEachCheckpoint(t *testing.T) {
	account := record{Balance: openingBalance}
	events := []event{
		{ID: "1", Op: "r", After: account, Source: place{Name: "a", Table: "accounts"}},
		{ID: "2", Op: "r", After: account, Source: place{Name: "b", Table: "accounts"}},
		{ID: "3", Op: "c", After: record{ID: 1, Postings: 1}, Source: place{Name: "a", Table: "ledger"}},
		{ID: "4", Op: "u", Before: account, After: record{Version: 1}, Source: place{Name: "a", Table: "accounts", Row: 1}},
		{ID: "5", Op: "commit", Source: place{Name: "a"}},
		{ID: "6", Op: "checkpoint"},
	}
	if err := validate(bank{accounts: 1, shards: 2}, events); !errors.Is(err, errTotal) {
		t.Errorf("got %v", err)
	}
}

func TestReplicaIsJudgedByItsSums(t *testing.T) {
	before := sight{accounts: 2, balance: 2000, versions: 4, entries: 2, lastEntries: 2, postings: 4}
	for want, change := range map[error]func(*sight){
		nil:         func(*sight) {},
		errTotal:    func(s *sight) { s.balance-- },
		errLost:     func(s *sight) { s.lastEntries++ },
		errRepeated: func(s *sight) { s.versions += 2 },
		errOrder:    func(s *sight) { s.entries, s.lastEntries = 1, 1 },
	} {
		now := before
		if change(&now); !errors.Is(twoAccounts.judge(before, now), want) {
			t.Errorf("%+v: want %v", now, want)
		}
	}
}
