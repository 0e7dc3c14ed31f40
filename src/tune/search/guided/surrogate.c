/* The Cholesky factor does not depend on the targets, so it only grows by a row for each design.
 *
 * A query's posterior variance costs rows squared. So each first gets a cheap upper bound on its
 * expected improvement, and only those that could still win get the exact figure, a batch at a
 * time. */
#include "tune/search/guided/surrogate.h"

#include "base/numeric.h"

#include <math.h>
#include <string.h>

typedef struct query {
    uint32_t tag;
    bool is_exact;
    float posterior_mean, improvement;
    const float *covariance;
} query;

struct tune_surrogate {
    tune_covariance kernel;
    const tune_guided_settings *settings;
    tune_cholesky factor;
    tune_vector priors, coefficients; /* by row */
    float mean, deviation, best;

    const uint32_t *centre;
    tune_vector centre_covariance;
    query queries[TUNE_MOST_QUERIES];
    size_t query_count;

    tune_vector work[TUNE_MODEL_ROWS]; /* for a gradient step, or for the queries' covariance */
};

tune_surrogate *tune_surrogate_new(const tune_features *features,
                                   const tune_guided_settings *settings) {
    tune_surrogate *model = calloc(1, sizeof *model);
    if (model) {
        model->kernel = (tune_covariance){.features = features, .settings = settings};
        model->settings = settings;
    }
    return model;
}

void tune_surrogate_free(tune_surrogate *model) {
    if (model)
        tune_covariance_free(&model->kernel);
    free(model);
}

bool tune_surrogate_reset(tune_surrogate *model) {
    model->factor.rows = 0;
    return tune_covariance_reset(&model->kernel);
}

/* What a design's target is expected to be before anything is scored, but for a constant. */
static float prior_mean(const tune_surrogate *model, const uint32_t *levels) {
    int irregular = 0;
    VEC_FOREACH (axis, &model->kernel.features->axes)
        irregular += axis->levels.items[*levels++].is_irregular;
    return -model->settings->irregular_cost * (float)irregular;
}

static void factor_next_row(tune_surrogate *model) {
    tune_covariance_of_row(&model->kernel, model->factor.rows, model->work[0]);
    tune_cholesky_add(&model->factor, model->work[0], model->settings->noise);
}

void tune_surrogate_add(tune_surrogate *model, const uint32_t *levels) {
    model->priors[model->factor.rows] = prior_mean(model, levels);
    tune_covariance_add(&model->kernel, levels);
    factor_next_row(model);
}

void tune_surrogate_truncate(tune_surrogate *model, size_t rows) {
    tune_covariance_truncate(&model->kernel, rows);
    model->factor.rows = model->kernel.rows;
}

void tune_surrogate_condition(tune_surrogate *model, const float *targets, size_t count) {
    float *residuals = memset(model->coefficients, 0, sizeof model->coefficients);
    tune_vector ones = {0};
    model->best = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        residuals[i] = targets[i] - model->priors[i];
        ones[i] = 1;
        model->best = MAX(model->best, targets[i]);
    }
    tune_cholesky_solve(&model->factor, residuals, count);
    tune_cholesky_solve(&model->factor, ones, count);
    /* By generalised least squares, so that a cluster of like rows counts about once. */
    model->mean = tune_dot(ones, residuals, count) / tune_dot(ones, ones, count);
    for (size_t i = 0; i < count; i++)
        residuals[i] -= model->mean * ones[i];
    model->deviation = sqrtf(tune_dot(residuals, residuals, count) / (float)count + 1e-8F);
    tune_cholesky_solve_transposed(&model->factor, model->coefficients, count);
}

void tune_surrogate_learn(tune_surrogate *model, const float *targets) {
    size_t rows = model->factor.rows;
    tune_surrogate_condition(model, targets, rows);
    tune_cholesky_invert(&model->factor, model->work);
    const float *coefficients = model->coefficients;
    float precision = 1 / (model->deviation * model->deviation);
    tune_vector covariances;
    for (size_t i = 0; i < rows; i++) {
        float *gradients = model->work[i];
        tune_covariance_of_row(&model->kernel, i, covariances);
        for (size_t j = 0; j < i; j++)
            gradients[j] =
                covariances[j] * (coefficients[i] * coefficients[j] * precision - gradients[j]);
    }
    tune_covariance_learn(&model->kernel, model->work);
    for (model->factor.rows = 0; model->factor.rows < rows;)
        factor_next_row(model);
}

/* `explained` is the share of the design's variance that the rows account for. */
static float expected_improvement(const tune_surrogate *model, float posterior_mean,
                                  float explained) {
    float sigma =
        model->settings->exploration * model->deviation * sqrtf(MAX(1 - explained, 1e-6F));
    float z = (posterior_mean - model->best) / sigma;
    if (z < -4) /* the two terms below cancel; this continues them in the right order */
        return sigma * 1.8e-3F / (z * z * z * z);
    float chance = erfcf(-z * (float)M_SQRT1_2) / 2;
    float density = expf(-z * z / 2) / sqrtf(2 * (float)M_PI);
    return sigma * (z * chance + density);
}

void tune_surrogate_start_ranking(tune_surrogate *model, const uint32_t *centre) {
    model->query_count = 0;
    model->centre = centre;
    if (centre)
        tune_covariance_of(&model->kernel, centre, model->centre_covariance);
}

static float largest(const float *values, size_t count) {
    float most[TUNE_LANES] = {0};
    size_t i = 0;
    for (; i + TUNE_LANES <= count; i += TUNE_LANES)
        for (size_t lane = 0; lane < TUNE_LANES; lane++)
            most[lane] = MAX(most[lane], values[i + lane]);
    for (; i < count; i++)
        most[0] = MAX(most[0], values[i]);
    return fmaxf(MAX(most[0], most[1]), MAX(most[2], most[3]));
}

void tune_surrogate_enter(tune_surrogate *model, const uint32_t *levels, uint32_t tag) {
    size_t rows = model->factor.rows;
    float *covariance = model->work[model->query_count];
    if (model->centre) {
        memcpy(covariance, model->centre_covariance, sizeof(tune_vector));
        tune_covariance_move(&model->kernel, model->centre, levels, covariance);
    } else {
        tune_covariance_of(&model->kernel, levels, covariance);
    }
    float posterior_mean =
        model->mean + prior_mean(model, levels) + tune_dot(covariance, model->coefficients, rows);
    /* The nearest row alone explains no more than all do. */
    float nearest = largest(covariance, rows);
    float bound = expected_improvement(model, posterior_mean,
                                       nearest * nearest / (1 + model->settings->noise));
    model->queries[model->query_count++] = (query){tag, false, posterior_mean, bound, covariance};
}

/* NULL if there is none above `to_beat`. */
static query *leader(tune_surrogate *model, bool among_bounds, float to_beat) {
    query *best = NULL;
    for (query *at = model->queries; at < model->queries + model->query_count; at++) {
        if (at->improvement > to_beat && !(among_bounds && at->is_exact)) {
            best = at;
            to_beat = at->improvement;
        }
    }
    return best;
}

static void refine_leaders(tune_surrogate *model, float to_beat) {
    query *batch[TUNE_BATCH];
    const float *covariance[TUNE_BATCH];
    float explained[TUNE_BATCH];
    for (size_t i = 0; i < TUNE_BATCH; i++) {
        if ((batch[i] = leader(model, true, to_beat)))
            batch[i]->is_exact = true;
        covariance[i] = batch[i] ? batch[i]->covariance : model->work[0];
    }
    tune_cholesky_measure(&model->factor, covariance, explained);
    for (size_t i = 0; i < TUNE_BATCH && batch[i]; i++)
        batch[i]->improvement = expected_improvement(model, batch[i]->posterior_mean, explained[i]);
}

bool tune_surrogate_take_best(tune_surrogate *model, float to_beat, uint32_t *tag,
                              float *improvement) {
    query *winner;
    while ((winner = leader(model, false, to_beat)) && !winner->is_exact)
        refine_leaders(model, to_beat);
    if (!winner)
        return false;
    *tag = winner->tag;
    *improvement = winner->improvement;
    *winner = model->queries[--model->query_count];
    return true;
}
