/* One input on its way to a scheduled program: the state that the passes work on. */
#ifndef TRNTUNE_DRIVER_COMPILATION_H
#define TRNTUNE_DRIVER_COMPILATION_H

#include "base/buffer.h"
#include "bir/hbm.h"
#include "check/check.h"
#include "cost/oracle.h"
#include "driver/callees.h"
#include "graph/graph.h"
#include "trntune/tuner.h"

typedef enum input_kind { INPUT_GRAPH, INPUT_KERNEL, INPUT_BIR, INPUT_KINDS } input_kind;

extern const char *const input_kind_names[INPUT_KINDS];

typedef struct compilation {
    /* Set by the caller; the rest starts zeroed. */
    const char *input;
    const compile_settings *settings;
    bool wants_kernel_source;
    bool wants_whole; /* the program is to be run, and not just timed */
    bool is_trial;    /* only its time and its rules count, and it may be cut short */

    input_kind kind;
    size_t traced_instructions; /* of a kernel that is not rewritten */
    kernel_settings call;       /* of a kernel, with the parameters of its design */
    bool is_rewritten;          /* `kernel_source` is then the text that was traced */
    const target *chip;
    cost_oracle *oracle;
    trn_tuner *tuner; /* lent to each pass that offers plans */
    graph *graph;
    callees kernels; /* that it calls */
    isolated_nodes isolated;
    bir_program *bir;
    bir_program *whole_loops; /* the loop program as it was, if `bir` was shortened */
    hbm_use hbm;
    buffer kernel_source;
    check_problems problems;
    check_coverage coverage;
} compilation;

/* By its first bytes. A file that cannot be read counts as a graph. */
input_kind compilation_kind_of(const char *reference);

/* Tells what the input is, reads it, and opens the oracle for its chip. */
bool compilation_read(compilation *job, trn_error *error);

/* The same for the checkpoint of a partial replay. */
bool compilation_resume(compilation *job, trn_error *error);

/* The same for a loop program that is already in memory, which the compilation takes over. */
bool compilation_adopt(compilation *job, bir_program *loops, trn_error *error);

void compilation_free(compilation *job);

#endif
