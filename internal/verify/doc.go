// Package verify compares a source's table with its target in a database sink,
// while both are written to.
//
// The two may order keys differently, so each is paged through in its own order
// and its keys are looked up in the other. Only keys and digests are held. What
// differs is then watched across several checkpoints, and counts only if neither
// side moves: see settle.
//
// Rows that cannot be looked up, because the table has no key or a hashed one, are
// summed into buckets by their digests, and the buckets are compared in that way.
package verify
