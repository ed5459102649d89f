// Package row reads row images: their bounds, their key and their values.
//
// An image is one row in the server's own bytes, from a binlog (NewPlan) or from
// the text protocol (NewCopyPlan). A Plan is compiled once for each version of a
// table and shared. The source uses it only to Scan. Whoever needs values makes
// a Reader, which gives the same Value for both kinds of image, with masks applied.
//
// No input makes this package panic, and no error holds a row's value.
package row
