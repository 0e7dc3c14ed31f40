/* NKI kernels as inputs: "FILE.py::FUNCTION" becomes a loop program.
 *
 * The tracer (python/trntune/tracer) runs in a child process and writes down its calls to
 * trn_builder, which are then made here. The child needs no part of this library. */
#ifndef TRNTUNE_KERNEL_TRACE_H
#define TRNTUNE_KERNEL_TRACE_H

#include "base/words.h"
#include "kernel/roll.h"

extern const option_spec kernel_options[];

/* True too for a .py file with no function, so that the tracer can list those it holds. */
bool kernel_is_reference(const char *name);
bir_program *kernel_trace(const char *reference, const trn_options *options, const target *chip,
                          trn_error *error);

/* The same instructions, but with each loop of the author's as a loop, where it rolls. It is
 * slower, and no start for a legacy kernel's prediction, whose hoisting goes by the kind of each
 * loop. */
bir_program *kernel_trace_loops(const char *reference, const trn_options *options,
                                const target *chip, kernel_unrolled_loops *unrolled,
                                trn_error *error);

/* Appends the kernel's options, as the child process takes them. */
void kernel_add_options(words *command, const trn_options *options);

/* As "param", but a kernel that does not take it goes without. */
#define KERNEL_OFFERED_PARAM "internal-offered-param"

/* This option names a file, in which the tracer leaves a digest of the user's imported modules. */
#define KERNEL_IMPORTS_DIGEST "internal-imports-digest"

/* This one names a file of what the branches of run-time loops found (trn_retrace_fn). */
#define KERNEL_OBSERVATIONS "internal-observations"

#endif
