/* Whether results differ by more than rounding explains.
 *
 * The types and the lengths of the sums give a tolerance. A formula can magnify its roundings, as a
 * softmax, a difference or an argmax does. So before a result is called wrong, the reference is run
 * on inputs that are off by that tolerance, and the result may differ as much as it then does. */
#ifndef TRNTUNE_CHECK_COMPARISON_H
#define TRNTUNE_CHECK_COMPARISON_H

#include "check/distance.h"
#include "check/inputs.h"
#include "check/rounding.h"

/* Another program, or else `compute`. */
typedef struct check_reference {
    const char *name; /* for messages: "the baseline" */
    const bir_program *program;
    /* It need only compute the elements that `like`, the program's own results, marks. */
    bool (*compute)(void *context, const check_inputs *inputs, const bir_results *like,
                    bir_results *results, trn_error *error);
    void *context;
    const double *variances; /* of each result of `compute`; NULL if it works in float32 */
    bool takes_any_inputs;   /* NaNs are compared like other values, if no inputs avoid them */
} check_reference;

typedef struct check_verdict {
    check_distance distance;
    double tolerance; /* from the types, or as given */
    double allowed;   /* that, or more if the result is sensitive */
    bool is_right;
    bool is_too_sensitive; /* rounding alone changes most of it, so nothing can be shown */
} check_verdict;

typedef struct check_comparison {
    const bir_program *program;
    const check_parameters *parameters;
    const check_reference *reference;
    const bir_sample *sample; /* may be NULL */
    uint64_t seed;
    check_inputs inputs;
    bir_results got, expected;

    /* Set by check_compare if the program rounds to a narrower type than the other program does.
     * The tolerance is then the other's. */
    bool is_narrower;
    check_rounding rounding;
} check_comparison;

/* Replace `results`. The second needs `got`, unless the reference is a program. */
bool check_run_program(const check_comparison *c, bir_results *results, trn_error *error);
bool check_run_reference(const check_comparison *c, const check_inputs *inputs,
                         bir_results *results, trn_error *error);

/* `got` and `expected` agree in their sizes. A negative `tolerance` asks for the default. */
bool check_compare(check_comparison *c, double tolerance, check_verdict *verdicts,
                   trn_error *error);

#endif
