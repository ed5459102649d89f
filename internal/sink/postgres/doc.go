// Package postgres is the sink that keeps tables in PostgreSQL. It gives package
// replica this database's literals, types and statements.
//
// Rows are lines of COPY text. New ones are copied straight in; changed ones go as
// an array for each column, so that no staging table is needed. The session holds
// an advisory lock, by which a later epoch finds it and terminates it.
package postgres
