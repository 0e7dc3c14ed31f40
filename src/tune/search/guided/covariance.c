/* For each level that is asked about, its covariance to every row is kept as a column, so that the
 * covariance of a whole design is one product of columns. */
#include "tune/search/guided/covariance.h"

#include "base/numeric.h"

#include <math.h>

#define LANES TUNE_LANES
#define AT TUNE_LANES_AT

/* The weights start from these in a space of seven axes. With more, each can matter less. */
#define FIRST_APART 0.5F
#define FIRST_IRREGULAR 0.25F
#define USUAL_AXES 7.0F
#define DILUTION 0.7F

#define OFF_SCALE 0.25F /* the squared distance from the scale of a level that is no number */

/* Of the logarithms of the weights. */
#define PRIOR_SPREAD 0.6F
#define LONGEST_STEP 0.3F

/* These keep products clear of denormals, which are slow, and of zero, which cannot be divided. */
#define LEAST_COVARIANCE 1e-12F
#define LONGEST_DISTANCE 8.0F

enum { DIFFERS, APART, IRREGULAR, WEIGHT_COUNT };

typedef struct column {
    size_t filled;
    tune_vector values;
} column;

typedef struct tune_axis_covariance {
    float log_scale[WEIGHT_COUNT]; /* on the first weights */
    float weights[WEIGHT_COUNT];
    uint32_t levels[TUNE_MODEL_ROWS]; /* of each row */
    VEC(column *) columns;            /* by level; made when first needed */
} axis_covariance;

/* Between two levels that differ. */
static void find_gaps(const tune_axis *axis, uint32_t a, uint32_t b, float gaps[WEIGHT_COUNT]) {
    const tune_level *first = &axis->levels.items[a], *second = &axis->levels.items[b];
    float apart = first->position - second->position;
    gaps[DIFFERS] = 1;
    gaps[APART] = apart * apart + OFF_SCALE * (float)(!first->is_number + !second->is_number);
    gaps[IRREGULAR] = (float)(first->is_irregular != second->is_irregular);
}

static void forget_columns(tune_covariance *covariance, size_t from_row) {
    VEC_FOREACH (axis, &covariance->axes)
        VEC_FOREACH (cached, &axis->columns)
            if (*cached)
                (*cached)->filled = MIN((*cached)->filled, from_row);
}

static void set_weights(tune_covariance *covariance) {
    const float first[WEIGHT_COUNT] = {covariance->settings->differs, FIRST_APART, FIRST_IRREGULAR};
    size_t with_choice = 0;
    VEC_FOREACH (axis, &covariance->features->axes)
        with_choice += axis->levels.count > 2;
    float share = powf(USUAL_AXES / (float)MAX(with_choice, 1), DILUTION);
    VEC_FOREACH (axis, &covariance->axes)
        for (int kind = 0; kind < WEIGHT_COUNT; kind++)
            axis->weights[kind] = first[kind] * share * expf(axis->log_scale[kind]);
    forget_columns(covariance, 0);
}

bool tune_covariance_reset(tune_covariance *covariance) {
    const tune_features *features = covariance->features;
    covariance->rows = 0;
    bool ok = VEC_RESIZE(&covariance->axes, features->axes.count);
    for (size_t i = 0; ok && i < covariance->axes.count; i++)
        ok = VEC_RESIZE(&covariance->axes.items[i].columns, features->axes.items[i].levels.count);
    set_weights(covariance);
    return ok;
}

void tune_covariance_free(tune_covariance *covariance) {
    VEC_FOREACH (axis, &covariance->axes) {
        VEC_FOREACH (cached, &axis->columns)
            free(*cached);
        VEC_FREE(&axis->columns);
    }
    VEC_FREE(&covariance->axes);
}

void tune_covariance_add(tune_covariance *covariance, const uint32_t *levels) {
    for (size_t axis = 0; axis < covariance->axes.count; axis++)
        covariance->axes.items[axis].levels[covariance->rows] = levels[axis];
    covariance->rows++;
}

void tune_covariance_truncate(tune_covariance *covariance, size_t rows) {
    if (rows < covariance->rows)
        forget_columns(covariance, covariance->rows = rows);
}

/* The lanes past the last row take part in divisions, so none may be zero. */
static column *new_column(void) {
    column *made = calloc(1, sizeof *made);
    for (size_t row = 0; made && row < TUNE_MODEL_ROWS; row++)
        made->values[row] = 1;
    return made;
}

/* NULL when memory runs out, which only blunts the model. */
static const float *column_of(tune_covariance *covariance, size_t index, uint32_t level) {
    axis_covariance *axis = &covariance->axes.items[index];
    column *cached = axis->columns.items[level];
    if (!cached && !(cached = axis->columns.items[level] = new_column()))
        return NULL;
    for (; cached->filled < covariance->rows; cached->filled++) {
        float gaps[WEIGHT_COUNT];
        uint32_t other = axis->levels[cached->filled];
        find_gaps(&covariance->features->axes.items[index], level, other, gaps);
        float distance = tune_dot(gaps, axis->weights, WEIGHT_COUNT);
        cached->values[cached->filled] =
            other == level ? 1 : expf(-MIN(distance, LONGEST_DISTANCE));
    }
    return cached->values;
}

static void start_product(const tune_covariance *covariance, tune_vector product) {
    for (size_t i = 0; i < covariance->rows; i += LANES)
        AT(product, i) = (tune_lanes){1, 1, 1, 1};
}

static void multiply(tune_covariance *covariance, size_t axis, uint32_t level,
                     tune_vector product) {
    const float *values = column_of(covariance, axis, level);
    for (size_t i = 0, rows = values ? covariance->rows : 0; i < rows; i += LANES)
        AT(product, i) = AT(product, i) * AT(values, i) + LEAST_COVARIANCE;
}

void tune_covariance_of(tune_covariance *covariance, const uint32_t *levels, tune_vector out) {
    start_product(covariance, out);
    for (size_t axis = 0; axis < covariance->axes.count; axis++)
        multiply(covariance, axis, levels[axis], out);
}

void tune_covariance_of_row(tune_covariance *covariance, size_t row, tune_vector out) {
    start_product(covariance, out);
    for (size_t axis = 0; axis < covariance->axes.count; axis++)
        multiply(covariance, axis, covariance->axes.items[axis].levels[row], out);
}

void tune_covariance_move(tune_covariance *covariance, const uint32_t *from, const uint32_t *to,
                          tune_vector values) {
    for (size_t axis = 0; axis < covariance->axes.count; axis++) {
        if (from[axis] == to[axis])
            continue;
        const float *before = column_of(covariance, axis, from[axis]);
        const float *after = column_of(covariance, axis, to[axis]);
        for (size_t i = 0, rows = before && after ? covariance->rows : 0; i < rows; i += LANES)
            AT(values, i) *= AT(after, i) / AT(before, i);
    }
}

/* The prior draws an axis's weights towards their first values, and halfway towards each other. */
static void step_weights(tune_covariance *covariance, size_t index, tune_vector *gradients) {
    axis_covariance *axis = &covariance->axes.items[index];
    const tune_axis *levels = &covariance->features->axes.items[index];
    float slope[WEIGHT_COUNT] = {0}, gaps[WEIGHT_COUNT];
    for (size_t i = 0; i < covariance->rows; i++) {
        for (size_t j = 0; j < i; j++) {
            if (axis->levels[i] == axis->levels[j])
                continue;
            find_gaps(levels, axis->levels[i], axis->levels[j], gaps);
            slope[DIFFERS] -= gradients[i][j] * gaps[DIFFERS];
            slope[APART] -= gradients[i][j] * gaps[APART];
            slope[IRREGULAR] -= gradients[i][j] * gaps[IRREGULAR];
        }
    }
    float *scale = axis->log_scale;
    float centre = (scale[DIFFERS] + scale[APART] + scale[IRREGULAR]) / WEIGHT_COUNT / 2;
    for (int kind = 0; kind < WEIGHT_COUNT; kind++) {
        float pull = slope[kind] * axis->weights[kind] -
                     (scale[kind] - centre) / (PRIOR_SPREAD * PRIOR_SPREAD);
        scale[kind] += LONGEST_STEP * pull / sqrtf(1 + pull * pull);
    }
}

void tune_covariance_learn(tune_covariance *covariance, tune_vector *gradients) {
    for (size_t axis = 0; axis < covariance->axes.count; axis++)
        step_weights(covariance, axis, gradients);
    set_weights(covariance);
}
