/* All of trntune's C API. Each header is the manual of its part. */
#ifndef TRNTUNE_TRNTUNE_H
#define TRNTUNE_TRNTUNE_H

#include "trntune/builder.h"
#include "trntune/check.h"
#include "trntune/error.h"
#include "trntune/fit.h"
#include "trntune/options.h"
#include "trntune/predict.h"
#include "trntune/program.h"
#include "trntune/report.h"
#include "trntune/score.h"
#include "trntune/tuner.h"
#include "trntune/tuning.h"

/* "major.minor.patch" */
TRN_API const char *trn_version(void);

#endif
