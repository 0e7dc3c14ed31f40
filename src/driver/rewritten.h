/* A kernel after a plan of rewrites. What counts is its text: that is traced like any other. */
#ifndef TRNTUNE_DRIVER_REWRITTEN_H
#define TRNTUNE_DRIVER_REWRITTEN_H

#include "base/buffer.h"
#include "cost/oracle.h"
#include "kernel/settings.h"

/* A design holds its plan among the kernel's parameters, under a name that none of those can have.
 */
#define REWRITTEN_PLAN_PARAMETER "rewrite plan"
#define REWRITTEN_NO_PLAN "none"

#define REWRITTEN_FILE "kernel.py"

typedef struct rewritten_kernel {
    buffer text;
    bir_program *traced;
} rewritten_kernel;

/* Takes the plan out of the call's parameters, into `plan`, which stays empty if there is none. */
bool rewritten_take_plan(kernel_settings *call, buffer *plan, trn_error *error);

/* The program that a plan starts from: `loops` itself in normal form, or its lifted one. */
bir_program *rewritten_start(const bir_program *loops, const cost_oracle *oracle, bool is_lifted,
                             trn_error *error);

typedef struct rewritten_request {
    const char *reference; /* of the original */
    const kernel_settings *call;
    const cost_oracle *oracle;
    const bir_program *loops; /* as kernel_trace_loops gives them */
    const char *folder;       /* whose kernel.py the result's source lines are to name */
} rewritten_request;

/* Free it also after a failure. */
bool rewritten_make(const rewritten_request *request, const char *plan, rewritten_kernel *kernel,
                    trn_error *error);
void rewritten_free(rewritten_kernel *kernel);

/* The arguments and the grid of a program's printed text. Free them also after a failure. */
bool rewritten_call(const bir_program *program, kernel_settings *call, trn_error *error);

#endif
