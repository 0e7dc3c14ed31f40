/* One program's values against a reference, as the `check` command and the tuner both need. */
#ifndef TRNTUNE_DRIVER_VERDICT_H
#define TRNTUNE_DRIVER_VERDICT_H

#include "base/buffer.h"
#include "check/settings.h"
#include "check/values.h"
#include "driver/callees.h"
#include "trntune/check.h"

/* About a second of the interpreter, for each program that a winner's check runs. */
#define VERDICT_WINNER_WORK 6e10

typedef struct verdict {
    /* Set by the caller; the rest starts zeroed. At most one of the three references is set. */
    const bir_program *program;
    const bir_program *other;
    const trn_program *origin, *other_origin; /* of those, if they may have run-time loops */
    const char *other_name;
    trn_reference_fn *function;
    void *context;
    const graph *meaning;
    const isolated_nodes *isolated; /* its loop nests, if it is large; may be NULL */
    const callees *kernels;         /* that it calls */
    double work;                    /* as in check_request */
    bool tries_large_inputs;        /* likewise; needs `other` */

    check_problems problems;
    check_outcome outcome;
} verdict;

bool verdict_reach(verdict *v, const check_settings *settings, trn_error *error);

/* The same, and then fails with the first problem. */
bool verdict_require(verdict *v, const check_settings *settings, trn_error *error);

/* How the values were checked, in a sentence. */
void verdict_describe(const verdict *v, buffer *text);
void verdict_free(verdict *v);

#endif
