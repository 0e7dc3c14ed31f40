/* What stands behind the public trn_program. */
#ifndef TRNTUNE_DRIVER_PROGRAM_H
#define TRNTUNE_DRIVER_PROGRAM_H

#include "driver/compilation.h"
#include "trntune/builder.h"

struct trn_program {
    char *input; /* as the user named it */
    input_kind kind;
    bir_program *bir; /* scheduled; its target is set */
    graph *graph;     /* that it was compiled from, or NULL */
    hbm_use hbm;
    bir_program *whole_loops; /* if `bir` was shortened for timing; else NULL */
    bool borrows_graph;
    callees kernels;         /* that the graph calls */
    isolated_nodes isolated; /* of a large graph */
    check_problems problems;
    check_coverage coverage;
    /* How a kernel is traced again (driver/follow.h): by its front end, or loaded with these. */
    trn_retrace_fn *retrace;
    void *retrace_context;
    trn_options *options;
    kernel_settings call;
    size_t traced_instructions; /* 0 unless it is a kernel's file as its author wrote it */
};

/* Both take `bir` over, also when they fail. The first keeps it as written. The second sends a
 * loop program through the backend and the verifier. */
trn_program *program_wrap(bir_program *bir, const char *input, input_kind kind, trn_error *error);
trn_program *program_compile_loops(bir_program *bir, const char *input,
                                   const compile_settings *settings, trn_error *error);

/* trn_program_load, once its options are read. */
trn_program *program_load(const char *reference, const compile_settings *settings,
                          trn_error *error);

/* If the program was shortened for timing, `*whole` is all of it, which must be freed first. Else
 * it is NULL. */
bool program_compile_whole(const trn_program *program, trn_program **whole, trn_error *error);

/* The same graph again, with its run-time loops as long as these arguments make them. */
trn_program *program_load_for(const trn_program *origin, const graph_argument *arguments,
                              size_t count, trn_error *error);

/* The bir.json in `folder`, to be explained as the graph or kernel that it was compiled from. */
trn_program *program_load_compiled(const char *folder, input_kind source,
                                   const trn_options *options, trn_error *error);

#endif
