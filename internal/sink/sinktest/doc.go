// Package sinktest is the suite that every sink passes. It plays the pipeline
// and the state store, feeds a sink through its own encoder, and interrupts it
// after each step of a checkpoint.
//
// The rows are numbered from 1, in the table shop.items of the source main,
// whose columns are id and body. A sink's test says only how to read the ids back.
package sinktest
