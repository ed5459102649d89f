package row

import "github.com/braidcdc/braid/internal/schema"

// Plan says how to read the row images of one version of one table.
type Plan struct {
	table *schema.Table
}

// Table is the table version that the plan was compiled for.
func (p *Plan) Table() *schema.Table { return p.table }
