/* The report that a tuning run leaves. */
#ifndef TRNTUNE_DRIVER_REPORT_H
#define TRNTUNE_DRIVER_REPORT_H

#include "base/options.h"
#include "trntune/report.h"

/* `baseline` may be NULL, and so may all for a run that compiled nothing. */
typedef struct report_outcome {
    const trn_prediction *baseline, *winner;
    const char *answer; /* what `tune --json` prints */
} report_outcome;

/* Writes report.html once the run in `folder` is finished, and keeps the predictions, with the
 * options that made them, for a later `trntune report`. */
bool report_finished_run(const char *folder, const trn_options *options, const report_outcome *run,
                         trn_error *error);

#endif
