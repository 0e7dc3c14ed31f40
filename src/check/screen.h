/* Catches, without values, a tuning candidate that is fast because it does less than its baseline.
 */
#ifndef TRNTUNE_CHECK_SCREEN_H
#define TRNTUNE_CHECK_SCREEN_H

#include "check/check.h"

/* What the screen needs of the baseline, as one word for a child's command line. With no
 * `coverage`, a candidate may use any part of its arguments. Release it with free(). */
char *check_screen_of(const check_problems *problems, const check_coverage *coverage,
                      trn_error *error);

/* Fails on a problem that the baseline lacks, and on reading or writing less. */
bool check_screen(const char *baseline, const check_problems *problems,
                  const check_coverage *coverage, trn_error *error);

#endif
