package replica

// changeOverhead is about what a change costs in memory beyond its bytes.
const changeOverhead = 192

// batch folds the changes to one table, so that each key is written once. It
// does no I/O.
//
// What it leaves is safe in any order, so long as deletes come first: the rows to
// put were all in the source at one moment, so no two have keys that a collation
// takes as equal.
type batch struct {
	places  map[string]int
	changes []change
	bytes   int
}

// change is the last entry for a key. Without a key it stands for all the entries
// of equal rows.
type change struct {
	entry
	// copies is how many such rows the table gains, or loses, if it has no key.
	copies int
}

// add keeps the entry's bytes.
func (b *batch) add(e entry) {
	identity := e.key
	if len(identity) == 0 {
		identity = e.row
	}
	b.bytes += changeOverhead + len(e.id) + len(e.key) + len(e.row) + len(identity)
	place, seen := b.places[string(identity)]
	if !seen {
		if b.places == nil {
			b.places = map[string]int{}
		}
		place = len(b.changes)
		b.places[string(identity)] = place
		b.changes = append(b.changes, change{entry: e})
	}
	c := &b.changes[place]
	if e.op == opDelete {
		c.copies--
	} else {
		c.copies++
		// Whether the target has the key depends on the first entry for it.
		if e.op = opUpdate; c.op == opInsert {
			e.op = opInsert
		}
	}
	c.entry = e
}

// keyed sorts the changes of a table with a key.
func (b *batch) keyed() (deletes, updates, inserts []*change) {
	for i := range b.changes {
		switch c := &b.changes[i]; c.op {
		case opDelete:
			deletes = append(deletes, c)
		case opUpdate:
			updates = append(updates, c)
		default:
			inserts = append(inserts, c)
		}
	}
	return deletes, updates, inserts
}

// keyless sorts the changes of a table with none. An insert is listed once for
// each copy.
func (b *batch) keyless() (deletes, inserts []*change) {
	for i := range b.changes {
		c := &b.changes[i]
		if c.copies < 0 {
			deletes = append(deletes, c)
		}
		for range c.copies {
			inserts = append(inserts, c)
		}
	}
	return deletes, inserts
}
