/* A call of an NKI kernel, whose loop program takes the call's place. */
#ifndef TRNTUNE_LOWER_CALL_H
#define TRNTUNE_LOWER_CALL_H

#include "loop/inline.h"
#include "lower/nest/nest.h"

/* Joins the kernel's parameters and results to the buffers of the call `id`. Fails if they differ
 * in number, type or size. */
bool nest_bind_call(nest_exporter *to, graph_id id, const bir_program *kernel, loop_callee *bound,
                    trn_error *error);

/* A kernel that writes to a parameter gets a copy of the operand. This makes those, on one core. */
void nest_export_call_copies(nest_exporter *to, graph_id id, const loop_callee *bound);

#endif
