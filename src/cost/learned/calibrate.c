/* Simulating is the dear part, so it is done once for every fold: each program is timed at a few
 * values of each constant, and the changes are taken to add up. Every fit searches that table, and
 * the simulator then checks the result. Nothing in the table depends on a measured time.
 *
 * A fit minimises the absolute log errors, and discounts gross ones, so that an odd kernel cannot
 * drag it. A penalty on leaving the start keeps a constant put if the measurements say little. */
#include "cost/learned/calibrate.h"

#include "base/numeric.h"
#include "base/statistics.h"

#include <math.h>
#include <string.h>

enum {
    KNOTS = 5, /* the ends of the range, the start, and halfway to each end */
    START_KNOT = KNOTS / 2,
    STEPS_PER_KNOT = 10,
    SWEEPS = 8,
    MOST_KERNEL_FOLDS = 20,
    ROW_FOLDS = 5,
    LEAST_ROWS_FOR_RANGE = 10
};

#define NO_FOLD SIZE_MAX
#define REPEAT_NOISE 0.02 /* of a measurement; smaller errors hardly count */
#define GROSS_MISS 0.25   /* beyond this, a constant is seldom the cause */
#define PENALTY 0.25      /* for moving a constant across its whole range */

/* Where each constant stands, in knots. */
typedef struct position {
    double at[SILICON_CONSTANT_COUNT];
} position;

typedef struct response {
    double change_ns[SILICON_CONSTANT_COUNT][KNOTS];
} response;

typedef struct problem {
    const measurement_list *measurements;
    calibration_timer *timer;
    void *context;
    silicon_model start;
    response *responses;
    calibration_row *rows;
} problem;

static position start_position(void) {
    position start;
    for (int c = 0; c < SILICON_CONSTANT_COUNT; c++)
        start.at[c] = START_KNOT;
    return start;
}

static double value_at(const problem *p, int constant, double knot) {
    const silicon_constant_info *info = &silicon_constants[constant];
    double start = p->start.values[constant], end = knot < START_KNOT ? info->least : info->most;
    return start + (end - start) * fabs(knot - START_KNOT) / START_KNOT;
}

static silicon_model model_at(const problem *p, const position *where) {
    silicon_model model = p->start;
    for (int c = 0; c < SILICON_CONSTANT_COUNT; c++)
        silicon_model_clamp(&model, c, value_at(p, c, where->at[c]));
    return model;
}

static bool probe(problem *p, size_t row, trn_error *error) {
    if (!p->timer(p->context, row, &p->start, &p->rows[row].ns[CALIBRATION_BEFORE], error))
        return false;
    for (int c = 0; c < SILICON_CONSTANT_COUNT; c++) {
        for (int knot = 0; silicon_is_fitted(p->start.chip, c) && knot < KNOTS; knot++) {
            silicon_model moved = p->start;
            double ns = p->rows[row].ns[CALIBRATION_BEFORE];
            moved.values[c] = value_at(p, c, knot);
            if (moved.values[c] != p->start.values[c] &&
                !p->timer(p->context, row, &moved, &ns, error))
                return false;
            p->responses[row].change_ns[c][knot] = ns - p->rows[row].ns[CALIBRATION_BEFORE];
        }
    }
    return true;
}

static double estimate_ns(const problem *p, size_t row, const position *where) {
    double ns = p->rows[row].ns[CALIBRATION_BEFORE];
    for (int c = 0; c < SILICON_CONSTANT_COUNT; c++) {
        const double *change = p->responses[row].change_ns[c];
        int knot = MIN((int)where->at[c], KNOTS - 2);
        ns += change[knot] + (where->at[c] - knot) * (change[knot + 1] - change[knot]);
    }
    return ns;
}

static double row_loss(const problem *p, size_t row, double ns) {
    double miss = log(fmax(ns, 1) / p->measurements->items[row].latency_ns);
    return p->rows[row].weight * GROSS_MISS * log1p(hypot(miss, REPEAT_NOISE) / GROSS_MISS);
}

static double estimated_loss(const problem *p, const position *where, size_t left_out) {
    double loss = 0;
    for (int c = 0; c < SILICON_CONSTANT_COUNT; c++) {
        const silicon_constant_info *info = &silicon_constants[c];
        double moved =
            (value_at(p, c, where->at[c]) - p->start.values[c]) / (info->most - info->least);
        loss += PENALTY * moved * moved;
    }
    for (size_t row = 0; row < p->measurements->count; row++) {
        if (p->rows[row].fold != left_out)
            loss += row_loss(p, row, estimate_ns(p, row, where));
    }
    return loss;
}

/* Coordinate descent, over the whole range of one constant at a time. */
static silicon_model search(const problem *p, size_t left_out) {
    position best = start_position();
    double least = estimated_loss(p, &best, left_out);
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        /* Short steps first, so that the first constant does not take all the blame. */
        int reach = STEPS_PER_KNOT * (sweep + 1) / 4;
        for (int c = 0; c < SILICON_CONSTANT_COUNT; c++) {
            position trial = best;
            int now = (int)lround(best.at[c] * STEPS_PER_KNOT);
            int last = MIN(now + reach, (KNOTS - 1) * STEPS_PER_KNOT);
            for (int step = MAX(now - reach, 0);
                 silicon_is_fitted(p->start.chip, c) && step <= last; step++) {
                trial.at[c] = (double)step / STEPS_PER_KNOT;
                double loss = estimated_loss(p, &trial, left_out);
                if (loss < least) {
                    least = loss;
                    best = trial;
                }
            }
        }
    }
    return model_at(p, &best);
}

/* Numbers the folds, and returns how many there are. The n measurements of one kernel are much
 * alike, so together they weigh as the root of n. */
static size_t deal(problem *p) {
    const measurement *all = p->measurements->items;
    size_t count = p->measurements->count, kernels = 0;
    for (size_t row = 0; row < count; row++) {
        size_t first = row, alike = 0;
        for (size_t other = 0; other < count; other++) {
            if (strcmp(all[other].kernel, all[row].kernel) == 0) {
                first = MIN(first, other);
                alike++;
            }
        }
        p->rows[row].fold = first == row ? kernels++ % MOST_KERNEL_FOLDS : p->rows[first].fold;
        p->rows[row].weight = 1 / sqrt((double)alike);
    }
    if (kernels > 1)
        return MIN(kernels, MOST_KERNEL_FOLDS);
    for (size_t row = 0; row < count; row++)
        p->rows[row].fold = row % ROW_FOLDS;
    return count > 1 ? MIN(count, ROW_FOLDS) : 0;
}

/* Keeps the start if the simulator does not bear the table out. */
static bool fit_all(problem *p, silicon_model *constants, trn_error *error) {
    *constants = search(p, NO_FOLD);
    double gain = 0;
    for (size_t row = 0; row < p->measurements->count; row++) {
        calibration_row *at = &p->rows[row];
        if (!p->timer(p->context, row, constants, &at->ns[CALIBRATION_AFTER], error))
            return false;
        gain += row_loss(p, row, at->ns[CALIBRATION_BEFORE]) -
                row_loss(p, row, at->ns[CALIBRATION_AFTER]);
    }
    for (size_t row = 0; gain < 0 && row < p->measurements->count; row++) {
        *constants = p->start;
        p->rows[row].ns[CALIBRATION_AFTER] = p->rows[row].ns[CALIBRATION_BEFORE];
    }
    return true;
}

/* The errors within one kernel would promise too much for another, so those leave the range be. */
static void set_range(const problem *p, double *scratch, silicon_model *constants) {
    const measurement *all = p->measurements->items;
    size_t count = p->measurements->count;
    bool one_kernel = true;
    for (size_t row = 1; row < count; row++)
        one_kernel &= strcmp(all[row].kernel, all->kernel) == 0;
    if (one_kernel || count < LEAST_ROWS_FOR_RANGE)
        return;
    for (size_t row = 0; row < count; row++)
        scratch[row] = all[row].latency_ns / p->rows[row].ns[CALIBRATION_HELD_OUT];
    silicon_model_clamp(constants, SILICON_RANGE_LOW, statistics_quantile(scratch, count, 0.1));
    silicon_model_clamp(constants, SILICON_RANGE_HIGH, statistics_quantile(scratch, count, 0.9));
}

static bool summarise(const problem *p, silicon_model *constants, calibration *result,
                      trn_error *error) {
    size_t count = p->measurements->count;
    double *scratch = calloc(count + 1, sizeof *scratch);
    if (!scratch)
        return error_no_memory(error);
    for (int stage = 0; stage < CALIBRATION_STAGES; stage++) {
        for (size_t row = 0; row < count; row++)
            scratch[row] =
                fabs(p->rows[row].ns[stage] / p->measurements->items[row].latency_ns - 1);
        result->median_error[stage] = statistics_quantile(scratch, count, 0.5);
    }
    set_range(p, scratch, constants);
    free(scratch);
    return true;
}

static bool solve(problem *p, silicon_model *constants, calibration *result, trn_error *error) {
    size_t count = p->measurements->count, folds = deal(p);
    for (size_t row = 0; row < count; row++) {
        if (!probe(p, row, error))
            return false;
    }
    for (size_t fold = 0; fold < folds; fold++) {
        if (!VEC_PUSH(&result->folds, search(p, fold)))
            return error_no_memory(error);
    }
    for (size_t row = 0; folds && row < count; row++) {
        calibration_row *at = &p->rows[row];
        if (!p->timer(p->context, row, &result->folds.items[at->fold],
                      &at->ns[CALIBRATION_HELD_OUT], error))
            return false;
    }
    return fit_all(p, constants, error) && summarise(p, constants, result, error);
}

bool calibrate(const measurement_list *measurements, calibration_timer *timer, void *context,
               silicon_model *constants, calibration *result, trn_error *error) {
    *result = (calibration){0};
    if (measurements->count == 0)
        return true;
    problem p = {measurements, timer, context, *constants,
                 .responses = calloc(measurements->count, sizeof *p.responses)};
    bool done =
        (p.responses && VEC_RESIZE(&result->rows, measurements->count)) || error_no_memory(error);
    p.rows = result->rows.items;
    done = done && solve(&p, constants, result, error);
    free(p.responses);
    return done;
}

void calibration_free(calibration *result) {
    VEC_FREE(&result->rows);
    VEC_FREE(&result->folds);
}
