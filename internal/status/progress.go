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
// the unfinished ones, and as of the last checkpoint, so the tracker remembers
// their sizes and counts the rows by their events.
type CopyTracker struct {
	began                  time.Time
	rowsBefore, readBefore uint64
	// sizes is keyed by source and table.
	sizes map[[2]string]uint64
}

// Update takes the next report.
func (t *CopyTracker) Update(r Report) CopyProgress {
	first := t.sizes == nil
	if first {
		t.sizes = map[[2]string]uint64{}
	}
	var p CopyProgress
	var read, done uint64
	for _, source := range r.Sources {
		read += source.Events["r"]
		for _, c := range source.Copies {
			if p.Tables++; p.Tables == 1 {
				p.Table = c.Table
			}
			done += c.Rows
			t.sizes[[2]string{source.Name, c.Table}] = max(c.RowsEstimated, c.Rows)
		}
	}
	if first {
		t.began, t.rowsBefore, t.readBefore = r.Time, done, read
	}
	for _, size := range t.sizes {
		p.Total += size
	}
	fresh := max(read, t.readBefore) - t.readBefore
	p.Rows = t.rowsBefore + fresh
	p.Total = max(p.Total, p.Rows)
	if seconds := r.Time.Sub(t.began).Seconds(); seconds > 0 && fresh > 0 {
		p.Rate = float64(fresh) / seconds
		p.Left = time.Duration(float64(p.Total-p.Rows)/p.Rate) * time.Second
	}
	return p
}
