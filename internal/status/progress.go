package status

import (
	"slices"
	"time"
)

// Copying reports whether any table is being copied, or is due to be.
func (r *Report) Copying() bool {
	return slices.ContainsFunc(r.Sources, func(s Source) bool { return len(s.Copies) > 0 })
}

// CopyProgress sums up all the copies of a pipeline.
type CopyProgress struct {
	// Table is the first of the Tables that are left.
	Table  string
	Tables int
	// Total rests on the server's estimates, but is never below Rows.
	Rows, Total uint64
	// Rate is in rows a second. It and Left are zero until rows have come.
	Rate float64
	Left time.Duration
}

// CopyTracker follows copies through a series of reports. A report lists only
// the unfinished ones, so the rows are counted by their events.
type CopyTracker struct {
	began      time.Time
	rowsBefore uint64
	readBefore uint64
}

// Update takes the next report.
func (t *CopyTracker) Update(r Report) CopyProgress {
	var p CopyProgress
	var read, done, left uint64
	for _, source := range r.Sources {
		read += source.Events["r"]
		for _, c := range source.Copies {
			if p.Tables++; p.Tables == 1 {
				p.Table = c.Table
			}
			done += c.Rows
			left += max(c.RowsEstimated, c.Rows) - c.Rows
		}
	}
	if t.began.IsZero() {
		t.began, t.rowsBefore, t.readBefore = r.Time, done, read
	}
	fresh := max(read, t.readBefore) - t.readBefore
	p.Rows = t.rowsBefore + fresh
	p.Total = p.Rows + left
	if seconds := r.Time.Sub(t.began).Seconds(); seconds > 0 && fresh > 0 {
		p.Rate = float64(fresh) / seconds
		p.Left = time.Duration(float64(left)/p.Rate) * time.Second
	}
	return p
}
