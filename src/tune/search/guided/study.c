/* Choosing the model's rows, and turning their values into targets. */
#include "tune/search/guided/study.h"

#include "base/numeric.h"

#include <math.h>
#include <string.h>

#define MOST_PENDING_ROWS 32
#define MOST_SCORED_ROWS (TUNE_MODEL_ROWS - MOST_PENDING_ROWS)
#define ROWS_AFTER_PRUNING 192
#define BEST_ROWS_KEPT 128
#define RANK_POWER 3     /* spreads out the best, whose order matters most */
#define LONGEST_PAUSE 64 /* in evaluations, between two fits of the hyperparameters */

static double value_at_rank(const tune_study *study, const tune_scores *scores, size_t rank) {
    return tune_scores_value(scores, tune_study_ranked(study, rank));
}

static void insert_row(tune_study *study, tune_context *context, uint32_t evaluation) {
    uint32_t row = (uint32_t)study->rows.count;
    if (!VEC_PUSH(&study->rows, evaluation) || !VEC_PUSH(&study->by_rank, row)) {
        context->space->failed = true;
        return;
    }
    double value = tune_scores_value(context->scores, evaluation);
    size_t rank = row;
    for (; rank > 0 && value_at_rank(study, context->scores, rank - 1) > value; rank--)
        study->by_rank.items[rank] = study->by_rank.items[rank - 1];
    study->by_rank.items[rank] = row;
}

/* Keeps the best rows, and the newest of the others. */
static void prune_rows(tune_study *study, tune_context *context) {
    bool keep[MOST_SCORED_ROWS] = {0};
    uint32_t evaluations[MOST_SCORED_ROWS];
    for (size_t rank = 0; rank < BEST_ROWS_KEPT; rank++)
        keep[study->by_rank.items[rank]] = true;
    for (size_t row = MOST_SCORED_ROWS, kept = BEST_ROWS_KEPT; kept < ROWS_AFTER_PRUNING;) {
        kept += !keep[--row];
        keep[row] = true;
    }
    memcpy(evaluations, study->rows.items, sizeof evaluations);
    study->rows.count = study->by_rank.count = study->rows_in_model = 0;
    for (size_t row = 0; row < MOST_SCORED_ROWS; row++)
        if (keep[row])
            insert_row(study, context, evaluations[row]);
}

/* From 1 for the best to 0 for the worst and for failures. Partly by rank, which ignores outliers,
 * and partly by speed, which sees how large a gain is. */
static void set_targets(tune_study *study, const tune_context *context) {
    const tune_guided_settings *settings = context->settings;
    const tune_scores *scores = context->scores;
    size_t count = study->rows.count, successes = count, tied_from = 0;
    while (successes > 0 && isinf(value_at_rank(study, scores, successes - 1)))
        study->targets[study->by_rank.items[--successes]] = 0;
    if (successes == 0)
        return;
    double best = value_at_rank(study, scores, 0);
    double least_speed = best / value_at_rank(study, scores, successes - 1);
    for (size_t rank = 0; rank < successes; rank++) {
        double value = value_at_rank(study, scores, rank);
        if (value != value_at_rank(study, scores, tied_from))
            tied_from = rank;
        double standing = pow(1 - (double)tied_from / (double)count, RANK_POWER);
        double speed = least_speed < 1 ? (best / value - least_speed) / (1 - least_speed) : 1;
        study->targets[study->by_rank.items[rank]] =
            (float)(settings->rank_share * standing + (1 - settings->rank_share) * speed);
    }
}

static void add_to_model(tune_study *study, const tune_space *space, const tune_evaluation *row) {
    tune_features_encode(&study->features, space, tune_space_design(space, row->design), row->shape,
                         study->levels.items);
    tune_surrogate_add(study->model, study->levels.items);
}

static void take_in(tune_study *study, tune_context *context) {
    tune_space *space = context->space;
    const tune_scores *scores = context->scores;
    bool has_grown = !study->model;
    if (!study->model)
        space->failed |= !(study->model = tune_surrogate_new(&study->features, context->settings));
    for (; study->studied < scores->evaluations.count && !space->failed; study->studied++) {
        uint32_t shape = scores->evaluations.items[study->studied].shape;
        has_grown |= tune_features_meet(&study->features, space, shape);
        if (study->rows.count == MOST_SCORED_ROWS)
            prune_rows(study, context);
        insert_row(study, context, study->studied);
    }
    if (has_grown && !space->failed) {
        space->failed |= !tune_surrogate_reset(study->model) ||
                         !VEC_RESIZE(&study->levels, study->features.axes.count + 1);
        study->rows_in_model = 0;
    }
}

void tune_study_update(tune_study *study, tune_context *context, const tune_evaluation *out,
                       size_t out_count) {
    const tune_guided_settings *settings = context->settings;
    const tune_evaluation *evaluations = context->scores->evaluations.items;
    take_in(study, context);
    if (context->space->failed)
        return;
    tune_surrogate_truncate(study->model, study->rows_in_model);
    while (study->rows_in_model < study->rows.count)
        add_to_model(study, context->space,
                     &evaluations[study->rows.items[study->rows_in_model++]]);
    set_targets(study, context);

    /* A fit of the hyperparameters costs rows cubed and changes ever less, so they thin out. */
    size_t seen = study->studied;
    if (seen >= MAX(study->next_fit, settings->opening_designs)) {
        tune_surrogate_learn(study->model, study->targets);
        study->next_fit = seen + 1 + MIN(seen * seen / 1000, LONGEST_PAUSE);
    }
    for (size_t i = out_count - MIN(out_count, MOST_PENDING_ROWS); i < out_count; i++)
        add_to_model(study, context->space, &out[i]);
    tune_surrogate_condition(study->model, study->targets, study->rows.count);
}

void tune_study_free(tune_study *study) {
    tune_surrogate_free(study->model);
    tune_features_free(&study->features);
    VEC_FREE(&study->rows);
    VEC_FREE(&study->by_rank);
    VEC_FREE(&study->is_taken);
    VEC_FREE(&study->levels);
}
