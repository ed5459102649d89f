// Package schema holds table definitions, and what DDL does to them.
//
// A [Catalog] is every table of one server at one place in its binlog. [Load]
// reads one from the server, [Catalog.Apply] moves it past a statement, and
// [Catalog.Marshal] stores it with a checkpoint:
//
//	information_schema ──Load──▶ Catalog ──Apply(statement)──▶ Catalog + Changes
//
// A statement that cannot be followed never fails: the tables that it may have
// touched become [Unknown], and the caller decides whether that matters.
//
// A [Filter] says which tables are captured, and [Masks] which columns are
// dropped or hashed. Only Load and LoadTable do I/O.
package schema
