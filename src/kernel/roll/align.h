/* Lays the iterations of each loop side by side, so that like instructions become one statement. */
#ifndef TRNTUNE_KERNEL_ROLL_ALIGN_H
#define TRNTUNE_KERNEL_ROLL_ALIGN_H

#include "kernel/roll/runs.h"

typedef struct roll_body roll_body;

/* One execution of a body. */
typedef struct roll_iteration {
    const roll_body *body;
    const struct roll_iteration *outer;
    const int32_t *indices; /* one for each level of the body's depth */
    uint32_t first, end;    /* its instructions in the trace */
} roll_iteration;

/* One execution of a statement. */
typedef struct roll_instance {
    const roll_iteration *iteration;
    uint32_t instr; /* of a loop, the mark by which its run is found */
} roll_instance;

typedef struct roll_statement {
    struct roll_statement *next;
    uint64_t signature;
    roll_body *body; /* of a loop; else NULL */
    roll_instance *instances;
    size_t count;
} roll_statement;

struct roll_body {
    roll_body *outer;
    const roll_statement *loop; /* NULL for a function's */
    int depth;
    roll_statement *first;
    roll_iteration *iterations; /* in the order of execution */
    size_t iteration_count;
    bool is_refused; /* in this attempt */
};

typedef struct roll_trace {
    const bir_program *program;
    roll_run **runs;
    const uint64_t *signatures;
    bool has_refusals; /* so this attempt is of no use */
} roll_trace;

/* The iterations of a run that stay in its loop. */
uint32_t roll_kept_trips(const roll_run *run);

/* The statements of the function that is the trace's block `block`. */
roll_body *roll_align(scratch_arena *memory, roll_trace *trace, uint32_t block);

/* The loop does not roll as it is: the next attempt peels more of it. */
void roll_refuse(roll_trace *trace, roll_body *body, const char *reason);

#endif
