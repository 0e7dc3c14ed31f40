/* Asks the setup whether a design may be kept. */
#ifndef TRNTUNE_TUNE_SESSION_VET_H
#define TRNTUNE_TUNE_SESSION_VET_H

#include "tune/job.h"
#include "tune/search/scores.h"

/* Logs a refusal, and leaves its cause in `cause`. */
bool tune_vet(const tune_setup *setup, const tune_space *space, tune_evaluation evaluation,
              const trn_options *log, trn_error *cause);

#endif
