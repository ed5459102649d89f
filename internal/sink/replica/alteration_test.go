package replica

import (
	"testing"

	"github.com/braidcdc/braid/internal/schema"
)

type convertsAll struct{ Dialect }

func (convertsAll) Converts(_, _ *schema.Column) bool { return true }

func TestAHashCannotBeWorkedOutForRowsThatAreThere(t *testing.T) {
	hashed := func(length int, nullable bool) *schema.Column {
		return &schema.Column{Type: schema.VarChar, Length: length, Nullable: nullable, Mask: schema.Hashed}
	}
	for name, c := range map[string]struct {
		was, now *schema.Column
		follows  bool
	}{
		"added as NULL":     {nil, hashed(5, true), true},
		"added as NOT NULL": {nil, hashed(5, false), false},
		"made longer":       {hashed(5, true), hashed(9, true), true},
		"made shorter":      {hashed(9, true), hashed(5, true), false},
		"made NOT NULL":     {hashed(5, true), hashed(5, false), false},
		"newly hashed":      {&schema.Column{Type: schema.VarChar, Length: 5}, hashed(5, false), false},
	} {
		if cause := cannotFill(convertsAll{}, c.was, c.now); (cause == "") != c.follows {
			t.Errorf("%s: got the cause %q", name, cause)
		}
	}
}
