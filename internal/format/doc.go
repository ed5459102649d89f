// Package format writes changes and control events as json, debezium or protobuf.
//
// A format knows how to append one event and one key. New frames its events for
// a byte stream, and NewKeyed for a message broker. Package row has decoded the
// values by then, so the formats differ only in how they append them.
//
// docs/formats.md is the reference of what is written.
package format
