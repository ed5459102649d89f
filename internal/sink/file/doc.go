// Package file is the sink that writes events into a folder, exactly once.
//
//	braid.000000000041.jsonl        sealed: whole, committed, never changed again
//	braid.000000000042.7.open       the segment that epoch 7 is writing
//	braid.000000000042.7.committed  empty; says that part of it is committed
//
// Prepare syncs the open segment, and its receipt fixes the segment's name and
// length and whether it is to be sealed. Once the store has that receipt the
// checkpoint is decided: whoever opens the sink next carries it out.
//
// A folder cannot fence a writer, so nothing that a stale one does may matter.
// It appends only to its own epoch's file, whose committed part a successor has
// copied. It seals only what a stored receipt says to, under a name that is never
// replaced. It removes only files that no later receipt can name.
package file
