/* NKI kernels as inputs: "FILE.py::FUNCTION" becomes a loop program.
 *
 * The tracer (python/trntune/tracer) runs in a child process and writes down its calls to
 * trn_builder, which are then made here. The child needs no part of this library. */
#ifndef TRNTUNE_KERNEL_TRACE_H
#define TRNTUNE_KERNEL_TRACE_H

#include "kernel/roll.h"
#include "kernel/settings.h"

/* True too for a .py file with no function, so that the tracer can list those it holds. */
bool kernel_is_reference(const char *name);
bir_program *kernel_trace(const char *reference, const kernel_settings *settings,
                          const target *chip, trn_error *error);

/* The same instructions, but with each loop of the author's as a loop, where it rolls. It is
 * slower, and no start for a legacy kernel's prediction, whose hoisting goes by the kind of each
 * loop. */
bir_program *kernel_trace_loops(const char *reference, const kernel_settings *settings,
                                const target *chip, kernel_unrolled_loops *unrolled,
                                trn_error *error);

#endif
