// Package charset converts text in MySQL's character sets to UTF-8, as the server
// does. A character that has no place in Unicode becomes a question mark.
//
// The server's mappings differ from the published ones in places, and no library
// has all of them. So tables.zip records what MySQL 8.4 makes of each byte
// sequence. To write it anew, run
//
//	go test ./internal/row/charset -update
package charset
