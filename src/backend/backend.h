/* From a flat program to a scheduled one. driver/passes.def gives the order of the passes, and says
 * which programs get each.
 *
 * Each changes or replaces `*program`. After a failure the program is fit only to be freed. */
#ifndef TRNTUNE_BACKEND_BACKEND_H
#define TRNTUNE_BACKEND_BACKEND_H

#include "bir/program.h"

typedef struct backend_context {
    const struct cost_oracle *oracle; /* prices spills, and times the schedule */
    const trn_options *options;       /* for its log; may be NULL */
} backend_context;

typedef bool backend_pass(bir_program **program, const backend_context *context, trn_error *error);

/* Refuses an instruction that breaks a rule of the chip, before anything relies on those rules. */
backend_pass backend_check_instructions;

/* Decides which matmuls start, continue and stop an accumulation. */
backend_pass backend_accumulate;

/* Where a memory overflows, cuts each tile into the pieces that share no value. The second also
 * cuts in time: a tile that is filled anew becomes a new tile. */
backend_pass backend_split;
backend_pass backend_split_and_rename;

/* Drops work that nothing reads, and moves each fill down to its first use. */
backend_pass backend_simplify;

/* Drop a load of what SBUF can still hold from an earlier one, and move an input
 * of a tensor_tensor to PSUM where that is faster. */
backend_pass backend_reuse_loads;
backend_pass backend_promote_inputs;

/* Keeps in SBUF the sums for which PSUM has no bank. */
backend_pass backend_spill_sums;

/* Names the engine of each instruction, except where the scheduler has a choice. The second leaves
 * it none on a chip for which the vendor's legacy compiler favours the scalar engine. */
backend_pass backend_assign_engines;
backend_pass backend_assign_engines_as_legacy;

/* Place the tiles of one memory, give iterations their own buffers, and spill what does not fit. */
backend_pass backend_allocate_psum;
backend_pass backend_allocate_sbuf;

/* Adds an edge for every hazard, on physical addresses. */
backend_pass backend_find_dependences;

/* Reorders within the edges, and gives an engine to each instruction that names none. */
backend_pass backend_schedule;

#endif
