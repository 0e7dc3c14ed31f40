/* Marks the runs of an access. */
#include "bir/bitmap.h"

#include "base/numeric.h"

uint64_t bir_bucket_count(bir_grid grid, uint64_t bytes) {
    if (grid.pitch)
        bytes = (bytes / grid.pitch / TARGET_PARTITIONS + 1) * grid.pitch;
    return (bytes >> grid.unit_shift) / BIR_BUCKET_UNITS + 1;
}

typedef struct marker {
    const bir_runs *runs;
    bir_grid grid;
    size_t row_dim; /* the dim whose step is the pitch, if any is */
    uint64_t row_count;
    bir_bitmap *bitmap;
} marker;

static bool mark(const marker *self, bir_row_set rows, uint64_t start, uint64_t length) {
    bir_bitmap *bitmap = self->bitmap;
    uint64_t end = ((start + length - 1) >> self->grid.unit_shift) + 1;
    for (uint64_t unit = start >> self->grid.unit_shift, bits; unit < end; unit += bits) {
        uint64_t bucket = unit / BIR_BUCKET_UNITS;
        bool continues =
            bitmap->count > 0 && VEC_LAST(bitmap).bucket == bucket && VEC_LAST(bitmap).rows == rows;
        if (!continues && !VEC_PUSH(bitmap, (bir_bucket_part){.rows = rows, .bucket = bucket}))
            return false;
        bits = MIN(end - unit, 64 - unit % 64);
        VEC_LAST(bitmap).units.words[unit % BIR_BUCKET_UNITS / 64] |=
            UINT64_MAX >> (64 - bits) << unit % 64;
    }
    return true;
}

/* `length` bytes from `start`, which stay within its row, in `count` rows. */
static bool mark_rectangle(const marker *self, uint64_t start, uint64_t length, uint64_t count) {
    uint64_t pitch = self->grid.pitch, row = start / pitch, column = start % pitch;
    for (uint64_t end = row + count, rows; row < end; row += rows) {
        rows = MIN(end - row, TARGET_PARTITIONS - row % TARGET_PARTITIONS);
        if (!mark(self, bir_row_range(row % TARGET_PARTITIONS, rows),
                  row / TARGET_PARTITIONS * pitch + column, length))
            return false;
    }
    return true;
}

static bool mark_folded(const marker *self, uint64_t start) {
    uint64_t pitch = self->grid.pitch, length = self->runs->length;
    uint64_t head = MIN(length, pitch - start % pitch);
    uint64_t whole_rows = (length - head) / pitch, tail = (length - head) % pitch;
    return mark_rectangle(self, start, head, self->row_count) &&
           mark_rectangle(self, start + head, pitch, whole_rows) &&
           (tail == 0 || mark_rectangle(self, start + length - tail, tail, self->row_count));
}

static bool mark_runs(const marker *self, size_t rank, uint64_t start) {
    if (rank == 0)
        return self->grid.pitch ? mark_folded(self, start)
                                : mark(self, self->runs->rows, start, self->runs->length);
    uint64_t count = rank - 1 == self->row_dim ? 1 : self->runs->dims[rank - 1].count;
    for (uint64_t i = 0; i < count; i++) {
        if (!mark_runs(self, rank - 1, start + i * self->runs->dims[rank - 1].step))
            return false;
    }
    return true;
}

bool bir_bitmap_of(const bir_runs *runs, bir_grid grid, bir_bitmap *bitmap) {
    marker self = {runs, grid, .row_dim = SIZE_MAX, .row_count = 1, .bitmap = bitmap};
    for (size_t i = 0; i < runs->rank; i++) {
        if (runs->dims[i].step == grid.pitch) {
            self.row_dim = i;
            self.row_count = runs->dims[i].count;
        }
    }
    bitmap->count = 0;
    return runs->length == 0 || mark_runs(&self, runs->rank, runs->start);
}
