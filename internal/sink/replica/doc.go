// Package replica keeps tables in a database equal to their sources. It is all
// that the MySQL and PostgreSQL sinks have in common; each of them adds a Dialect
// and a Conn.
//
//	partition: row image ─▶ encoder ─▶ entries: the key and the row, as literals
//	emitter:   entries ─▶ batch, one change a key ─▶ bulk statements
//
// All that lies between two checkpoints is one transaction in the target, which
// also stores the checkpoint's id if the stored epoch is still this one.
//
// Notes, stored beside the tables and in the same transactions, say which source
// table each target table follows and in what Layout, which copies have stale rows
// to remove, and how far a DDL statement has been followed.
package replica
