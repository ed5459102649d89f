// Package literal appends numbers, strings and bytes in the notation of JSON.
//
// It does the work of strconv and encoding/json a word or a vector at a time,
// because most of braid's CPU time goes here; its benchmarks run both side by side.
// Like append, a function may write to the spare capacity of dst.
package literal
