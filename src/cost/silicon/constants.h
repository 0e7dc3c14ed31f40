/* The constants of the silicon model for one chip, from constants.def. */
#ifndef TRNTUNE_COST_SILICON_CONSTANTS_H
#define TRNTUNE_COST_SILICON_CONSTANTS_H

#include "target/target.h"

typedef enum silicon_constant {
#define X(id, ...) SILICON_##id,
#include "cost/silicon/constants.def"
#undef X
    SILICON_CONSTANT_COUNT
} silicon_constant;

typedef enum silicon_origin {
    SILICON_DOCUMENTED,   /* by AWS */
    SILICON_TRACED,       /* read from instruction traces */
    SILICON_FITTED,       /* to whole-kernel timings */
    SILICON_FITTED_TO_V2, /* fitted up to that core, and traced after it */
    SILICON_FITTED_TO_V3,
    SILICON_OBSERVED, /* from the errors of that fit */
    SILICON_GUESSED
} silicon_origin;

typedef struct silicon_constant_info {
    const char *name;
    double values[CORE_COUNT];
    double least, most;
    silicon_origin origin;
} silicon_constant_info;

extern const silicon_constant_info silicon_constants[SILICON_CONSTANT_COUNT];

typedef struct silicon_model {
    const target *chip;
    double values[SILICON_CONSTANT_COUNT];
} silicon_model;

silicon_model silicon_model_of(const target *chip);

/* Whether calibration may move the constant on that chip. */
bool silicon_is_fitted(const target *chip, silicon_constant constant);

/* Sets the nearest value in the constant's range. */
void silicon_model_clamp(silicon_model *model, silicon_constant constant, double value);

/* Refuses an unknown name, and a value outside the constant's range. */
bool silicon_model_set(silicon_model *model, const char *name, double value, trn_error *error);

#endif
