/* The table of constants, and a chip's column of it. */
#include "cost/silicon/constants.h"

#include <math.h>
#include <string.h>

const silicon_constant_info silicon_constants[SILICON_CONSTANT_COUNT] = {
#define X(id, name, v2, v3, v4, least, most, origin) \
    {name, {v2, v3, v4}, least, most, SILICON_##origin},
#include "cost/silicon/constants.def"
#undef X
};

silicon_model silicon_model_of(const target *chip) {
    silicon_model model = {.chip = chip};
    for (int i = 0; i < SILICON_CONSTANT_COUNT; i++)
        model.values[i] = silicon_constants[i].values[chip->core];
#define X(id, v2, v3, v4) model.values[SILICON_##id] = (double[]){v2, v3, v4}[chip->core];
#include "cost/silicon/fitted.def"
#undef X
    return model;
}

bool silicon_is_fitted(const target *chip, silicon_constant constant) {
    silicon_origin origin = silicon_constants[constant].origin;
    return origin == SILICON_FITTED || (origin == SILICON_FITTED_TO_V2 && chip->core <= CORE_V2) ||
           (origin == SILICON_FITTED_TO_V3 && chip->core <= CORE_V3);
}

void silicon_model_clamp(silicon_model *model, silicon_constant constant, double value) {
    const silicon_constant_info *info = &silicon_constants[constant];
    model->values[constant] = fmin(fmax(value, info->least), info->most);
}

bool silicon_model_set(silicon_model *model, const char *name, double value, trn_error *error) {
    for (int i = 0; i < SILICON_CONSTANT_COUNT; i++) {
        const silicon_constant_info *info = &silicon_constants[i];
        if (strcmp(name, info->name) != 0)
            continue;
        if (!(value >= info->least && value <= info->most))
            return error_set(error, "%s is %g, but must lie between %g and %g", name, value,
                             info->least, info->most);
        model->values[i] = value;
        return true;
    }
    return error_set(error, "the silicon model has no constant '%s'", name);
}
