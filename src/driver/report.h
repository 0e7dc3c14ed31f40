/* The report that a tuning run leaves. */
#ifndef TRNTUNE_DRIVER_REPORT_H
#define TRNTUNE_DRIVER_REPORT_H

#include "base/options.h"
#include "trntune/report.h"

/* Writes report.html once the run in `folder` is finished, and keeps the predictions, with the
 * options that made them, for a later `trntune report`. `baseline` may be NULL, and so may both for
 * a run that compiled nothing. */
bool report_finished_run(const char *folder, const trn_options *options,
                         const trn_prediction *baseline, const trn_prediction *winner,
                         trn_error *error);

#endif
