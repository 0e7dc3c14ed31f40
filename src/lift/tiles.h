/* What the kernel's tensors hold: a tile, values on rectangles of it; a tensor in HBM, the sets of
 * elements that were stored to it. */
#ifndef TRNTUNE_LIFT_TILES_H
#define TRNTUNE_LIFT_TILES_H

#include "lift/value.h"

typedef struct lift_box {
    int64_t first[2], end[2]; /* rows, then columns */
} lift_box;

typedef struct lift_piece {
    lift_value *value;
    int64_t origin[2]; /* where the value's first element lies */
    lift_box box;      /* what has not been overwritten of it */
} lift_piece;

typedef VEC(lift_piece) lift_contents;

/* A part of a tensor. On chip `dims[0]` steps by partitions, and the others within one. */
typedef struct lift_access {
    uint32_t tensor;
    int64_t row, column;
    int rank;
    bir_dim dims[BIR_MAX_RANK];
} lift_access;

/* Where an access holds two formulas: the second starts at that row or column of the tile. */
typedef struct lift_seam {
    int group;
    int64_t at; /* 0: there is none */
} lift_seam;

/* NULL if it is not all written, or no one value. */
const lift_value *lift_read_tile(lifter *l, const lift_contents *tile, const lift_access *access,
                                 lift_seam *seam);
bool lift_is_unwritten(const lift_contents *tile, const lift_access *access);
/* All that the access spans counts as unwritten again. */
void lift_erase_tile(lifter *l, lift_contents *tile, const lift_access *access);
void lift_write_tile(lifter *l, lift_contents *tile, const lift_access *access,
                     const lift_value *value);

/* Adds a set from lift_store, and joins it with the latest ones; or all with one another. */
void lift_add_store(lifter *l, lift_contents *tensor, const lift_value *set);
void lift_settle_stores(lifter *l, lift_contents *tensor);

void lift_clear(lift_contents *contents);

#endif
