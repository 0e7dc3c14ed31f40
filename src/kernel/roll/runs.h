/* The loops that ran, as the marks of a flat trace tell them. */
#ifndef TRNTUNE_KERNEL_ROLL_RUNS_H
#define TRNTUNE_KERNEL_ROLL_RUNS_H

#include "base/scratch.h"
#include "bir/program.h"

/* A mark is a NoOp with one of these as its `number`, and the name of the index as its `text`.
 * What lies between ENTER and the first ITERATE, the loop's head, comes before the loop. */
typedef enum roll_mark { ROLL_ENTER, ROLL_ITERATE, ROLL_LEAVE } roll_mark;

static inline bool roll_is_mark(const bir_instr *instr) {
    return instr->opcode == BIR_OP_NO_OP;
}

/* Which iterations of a loop stand apart from it, in the order in which that is tried. */
typedef enum roll_peeling {
    ROLL_PEEL_NONE,
    ROLL_PEEL_LAST,
    ROLL_PEEL_FIRST,
    ROLL_PEEL_BOTH,
    ROLL_PEEL_ALL
} roll_peeling;

/* One execution of a loop. */
typedef struct roll_run {
    uint32_t source, name;
    uint32_t trips;
    uint32_t *marks; /* where each iteration starts, and the last one ends */
    uint32_t end;    /* the instruction after it */
    roll_peeling peeling;
    const char *reason; /* for the peeling; NULL if nothing is lost by it */
} roll_run;

/* By instruction: the run whose first iteration it marks, or NULL. A run is left out if it made no
 * instruction. */
roll_run **roll_find_runs(scratch_arena *memory, const bir_program *trace);

/* Doubles a full array. */
#define ROLL_GROW(memory, items, count) \
    ((count) & ((count)-1)              \
         ? (void)0                      \
         : (void)((items) = roll_doubled(memory, items, count, sizeof(__typeof__(*(items))))))
void *roll_doubled(scratch_arena *memory, const void *items, size_t count, size_t item_size);

#endif
