// Package mysql is the sink that keeps tables in MySQL or MariaDB. It gives
// package replica this database's literals, types and statements.
//
// An epoch has two sessions. One holds the open transaction. The other runs DDL,
// which would commit it. Each holds a named lock, by which a later epoch finds it
// and kills it.
package mysql
