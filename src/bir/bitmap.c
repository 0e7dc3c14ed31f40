/* Marks the runs of an access. */
#include "bir/bitmap.h"

#include "base/numeric.h"

uint64_t bir_bucket_count(bir_grid grid, uint64_t bytes) {
    if (grid.pitch)
        bytes = (bytes / grid.pitch / TARGET_PARTITIONS + 1) * grid.pitch;
    return (bytes >> grid.unit_shift) / BIR_BUCKET_UNITS + 1;
}

typedef struct marker {
    bir_grid grid;
    bir_bitmap *bitmap;
} marker;

static bool mark(void *context, bir_row_set rows, uint64_t start, uint64_t length) {
    const marker *self = context;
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

bool bir_bitmap_of(const bir_runs *runs, bir_grid grid, bir_bitmap *bitmap) {
    bitmap->count = 0;
    return bir_fold(runs, grid.pitch, mark, &(marker){grid, bitmap});
}
