/* The tiles that a program's DevicePrint instructions showed in a run. */
#ifndef TRNTUNE_BIR_SHOWN_H
#define TRNTUNE_BIR_SHOWN_H

#include "base/npy.h"
#include "bir/program.h"

/* The `number` of a DevicePrint. Its `text` is a prefix, and its `list` the tile's shape. */
enum { BIR_SHOW_BY_PRINTING, BIR_SHOW_BY_SAVING };

typedef struct bir_shown_tile {
    uint32_t instr;
    npy_array array; /* float32, or int64 for a tile of integers */
} bir_shown_tile;

typedef VEC(bir_shown_tile) bir_shown;

/* Takes the `count` numbers that instruction `instr` read. */
bool bir_shown_add(bir_shown *shown, const bir_program *program, uint32_t instr,
                   const double *numbers, size_t count, trn_error *error);

/* From the order of the run into that of the program. */
void bir_shown_sort(bir_shown *shown);
void bir_shown_free(bir_shown *shown);

#endif
