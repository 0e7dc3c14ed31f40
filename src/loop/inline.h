/* One loop program inside another. */
#ifndef TRNTUNE_LOOP_INLINE_H
#define TRNTUNE_LOOP_INLINE_H

#include "bir/program.h"

typedef struct loop_callee {
    const bir_program *program;
    /* By its tensor: the caller's that stands for it, plus 1. Where that is 0, a copy is made. */
    uint32_t *tensors;
    uint32_t sites_before; /* the caller has set aside as many as the callee has, after these */
    uint32_t call;         /* the caller's source. Its label replaces the callee's own */
} loop_callee;

/* Appends what the callee does on `core` to the open block, as bir/build.h would. */
void loop_inline(bir_program *caller, const loop_callee *callee, uint32_t core);

/* The caller's tensor for one of the callee's. */
uint32_t loop_inlined_tensor(bir_program *caller, const loop_callee *callee, uint32_t tensor);

#endif
