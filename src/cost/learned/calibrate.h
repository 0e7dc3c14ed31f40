/* Moves the fitted constants of the silicon model towards whole-kernel timings. */
#ifndef TRNTUNE_COST_LEARNED_CALIBRATE_H
#define TRNTUNE_COST_LEARNED_CALIBRATE_H

#include "cost/learned/measurements.h"
#include "cost/silicon/constants.h"

/* Predicts measurement number `index` with these constants. */
typedef bool calibration_timer(void *context, size_t index, const silicon_model *constants,
                               double *ns, trn_error *error);

/* Which constants a prediction uses: the start, the result, or those of the measurement's fold,
 * which were fitted without it. */
enum { CALIBRATION_BEFORE, CALIBRATION_AFTER, CALIBRATION_HELD_OUT, CALIBRATION_STAGES };

typedef struct calibration_row {
    double ns[CALIBRATION_STAGES];
    size_t fold;
    double weight; /* less, the more measurements its kernel has */
} calibration_row;

typedef struct calibration {
    VEC(calibration_row) rows; /* one for each measurement */
    VEC(silicon_model) folds;  /* none for a single measurement */
    double median_error[CALIBRATION_STAGES];
} calibration;

/* Starts from `constants`, and leaves the result there. A fold leaves out whole kernels, or, if
 * there is only one kernel, some of its measurements. Free `result` even after a failure. */
bool calibrate(const measurement_list *measurements, calibration_timer *timer, void *context,
               silicon_model *constants, calibration *result, trn_error *error);
void calibration_free(calibration *result);

#endif
