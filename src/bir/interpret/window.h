/* The part of an instruction that runs: some rows and columns of its first output. */
#ifndef TRNTUNE_BIR_INTERPRET_WINDOW_H
#define TRNTUNE_BIR_INTERPRET_WINDOW_H

#include "bir/program.h"

/* A count of 0 means all, so a zeroed window is the whole instruction. */
typedef struct window {
    uint32_t first_row, rows, first_column, columns;
} window;

/* Whether the instruction can run on any *band* of its rows alone, even while others run. */
bool window_has_bands(const bir_program *program, const bir_instr *instr);

/* The least window around `wanted` that the instruction can run on. */
window window_around(const bir_program *program, const bir_instr *instr, window wanted);

#endif
