/* The exact bytes of an access, as bitmaps. A memory is cut into units of a power of two bytes, and
 * units are grouped in buckets. Each partition is a row, and a tensor in DRAM is one row unless it
 * is folded. */
#ifndef TRNTUNE_BIR_BITMAP_H
#define TRNTUNE_BIR_BITMAP_H

#include "bir/fold.h"

enum { BIR_BUCKET_WORDS = 4, BIR_BUCKET_UNITS = 64 * BIR_BUCKET_WORDS };

typedef struct bir_unit_set {
    uint64_t words[BIR_BUCKET_WORDS];
} bir_unit_set;

typedef struct bir_bucket_part {
    bir_row_set rows;
    uint64_t bucket;
    bir_unit_set units;
} bir_bucket_part;

typedef VEC(bir_bucket_part) bir_bitmap;

typedef struct bir_grid {
    int unit_shift; /* a unit is 1 << unit_shift bytes, and counts if any of them is touched */
    uint64_t pitch; /* 0 if the memory is not folded */
} bir_grid;

/* How many buckets hold the first `bytes` of a memory. */
uint64_t bir_bucket_count(bir_grid grid, uint64_t bytes);

/* Replaces `bitmap`. */
bool bir_bitmap_of(const bir_runs *runs, bir_grid grid, bir_bitmap *bitmap);

#endif
