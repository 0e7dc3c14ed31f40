/* The tensors of a trace that one name stands for in its loop program. */
#ifndef TRNTUNE_KERNEL_ROLL_FAMILIES_H
#define TRNTUNE_KERNEL_ROLL_FAMILIES_H

#include "kernel/roll/align.h"

typedef struct roll_family {
    bir_tensor tensor;     /* as large as its largest member, with a block for each that is live */
    const roll_body *home; /* in each iteration of which it is declared anew */
    uint32_t *members;
    size_t count;
    uint32_t id; /* in the loop program, once it is there; else BIR_NONE */
} roll_family;

typedef struct roll_member {
    roll_family *family; /* NULL if nothing uses it */
    uint32_t block;
} roll_member;

/* By tensor of the trace. `rolled` gets the lists of places. */
roll_member *roll_find_families(scratch_arena *memory, const bir_program *trace,
                                roll_body *const *functions, bir_program *rolled);

#endif
