package recovery

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
)

// The data column of the state and of the status begins with one of these. A
// value too large for one statement spills into a blob, and the column names it.
const (
	inlineMark  = '='
	spilledMark = '@'
)

func inline(data []byte) []byte { return append([]byte{inlineMark}, data...) }

func (d *database) load(ctx context.Context) (record, error) {
	var stored record
	read := func() (column []byte, err error) {
		stored = record{}
		_, err = d.queryRow(ctx, "SELECT epoch, confirmed, data FROM _braid_state WHERE pipeline = ?",
			[]any{d.pipeline}, &stored.epoch, &stored.confirmed, &column)
		return column, err
	}
	state, err := d.resolve(ctx, read)
	if err == nil && state == nil && stored.epoch == 0 {
		// Schemas are written after the row. With them, a missing row is either
		// just being made or lost.
		if blobs, err := d.list(ctx, schemasPrefix); err != nil || len(blobs) == 0 {
			return record{}, err
		}
		if state, err = d.resolve(ctx, read); err == nil && state == nil {
			err = unreadable(d.location.String(), "_braid_state", errMissing)
		}
	}
	stored.state = state
	return stored, err
}

func (d *database) advance(ctx context.Context, h holder, from record) error {
	err := d.fenced(ctx, d.pool, "UPDATE _braid_state SET epoch = ? WHERE pipeline = ? AND epoch = ? AND "+holdsLease,
		from.epoch+1, d.pipeline, from.epoch, d.pipeline, h.id)
	if !errors.Is(err, ErrFenced) {
		return err
	}
	if err := d.renew(ctx, h); err != nil {
		return err
	}
	// The lease is still h's, so it is the row that moved or has gone.
	if err := d.create(ctx); err != nil {
		return err
	}
	return errors.New("a delayed write changed the epoch")
}

func (d *database) save(ctx context.Context, epoch uint64, state []byte) error {
	return d.replace(ctx, "state-", &d.stateSpilled, d.epochFence(epoch), state, func(column []byte) error {
		return d.fenced(ctx, d.pool, "UPDATE _braid_state SET data = ? WHERE pipeline = ? AND epoch = ?", column, d.pipeline, epoch)
	})
}

func (d *database) confirm(ctx context.Context, epoch, id uint64) error {
	return d.fenced(ctx, d.pool, "UPDATE _braid_state SET confirmed = ? WHERE pipeline = ? AND epoch = ?", id, d.pipeline, epoch)
}

func (d *database) publish(ctx context.Context, h holder, status []byte) error {
	guard := fence{holdsLease, []any{d.pipeline, h.id}}
	return d.replace(ctx, "status-", &d.statusSpilled, guard, status, func(column []byte) error {
		return d.fenced(ctx, d.pool, "UPDATE _braid_status SET data = ? WHERE pipeline = ? AND "+holdsLease,
			column, d.pipeline, d.pipeline, h.id)
	})
}

func (d *database) status(ctx context.Context) ([]byte, error) {
	return d.resolve(ctx, func() (column []byte, err error) {
		_, err = d.queryRow(ctx, "SELECT data FROM _braid_status WHERE pipeline = ?", []any{d.pipeline}, &column)
		return column, err
	})
}

// replace has update store a column that stands for data, and then removes the
// blobs that earlier values spilled into.
func (d *database) replace(ctx context.Context, prefix string, spilled *atomic.Bool, guard fence, data []byte,
	update func(column []byte) error,
) error {
	limit, err := d.partLimit(ctx)
	if err != nil {
		return err
	}
	column, blob := inline(data), ""
	if len(data) > limit {
		blob = prefix + strings.ToLower(rand.Text())
		column = append([]byte{spilledMark}, blob...)
		spilled.Store(true)
		if err := d.putParts(ctx, guard, blob, data); err != nil {
			return err
		}
	}
	if err := update(column); err != nil || !spilled.Load() {
		return err
	}
	if err := d.removeParts(ctx, guard, "name LIKE ? AND name <> ?", prefix+"%", blob); err != nil {
		return err
	}
	spilled.Store(blob != "")
	return nil
}

// resolve returns the value that a column stands for, or nil if there is none.
func (d *database) resolve(ctx context.Context, read func() (column []byte, _ error)) ([]byte, error) {
	for missing := ""; ; {
		column, err := read()
		if err != nil || len(column) == 0 {
			return column, err
		}
		if column[0] != spilledMark {
			return column[1:], nil
		}
		// The leader may replace the value and remove its blob between the two
		// reads. Only a blob that is named twice and found neither time is lost.
		blob := string(column[1:])
		if blob == missing {
			return nil, nil
		}
		if data, err := d.get(ctx, blob); err != nil || data != nil {
			return data, err
		}
		missing = blob
	}
}
