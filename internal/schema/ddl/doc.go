// Package ddl reads a statement from the binlog and says what it does to tables.
// It knows nothing of the tables themselves.
//
// Vitess parses the definitions of columns, indexes and foreign keys, and the
// joins of writes. It knows one dialect, in one sql_mode and character set, and
// refuses a whole statement for a single word that it lacks. So this package
// first cuts the statement into tokens as the server did, splits it into
// clauses, and rewrites each definition into what Vitess accepts:
//
//	bytes ──lex──▶ tokens ──split──▶ clauses ──rewrite──▶ Vitess ──▶ Statement
//
// Literals and expressions are kept from Vitess, so no error can quote one.
package ddl
