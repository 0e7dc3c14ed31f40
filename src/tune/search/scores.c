/* Recording evaluations, and grouping failures by cause. */
#include "tune/search/scores.h"

#include "tune/failure.h"

#include <math.h>
#include <string.h>

/* Causes come from children, who could make each one different. */
#define MOST_CAUSES 64

void tune_scores_free(tune_scores *scores) {
    VEC_FREE(&scores->evaluations);
    VEC_FREE(&scores->by_design);
    VEC_FREE(&scores->failures);
    intern_free(&scores->causes);
}

static bool count_failure(tune_scores *scores, const char *cause) {
    buffer key = {0};
    tune_failure_key(cause, &key);
    if (scores->failures.count >= MOST_CAUSES &&
        intern_find(&scores->causes, buffer_text(&key), key.size) == INTERN_NONE) {
        cause = "other causes";
        buffer_clear(&key);
    }
    uint32_t index = intern_add(&scores->causes, buffer_text(&key), key.size);
    buffer_free(&key);
    if (index == scores->failures.count) {
        tune_failure first = {arena_string(&scores->causes.memory, cause), 0};
        if (!first.example || !VEC_PUSH(&scores->failures, first))
            return false;
    }
    if (index >= scores->failures.count)
        return false;
    scores->failures.items[index].count++;
    scores->failed++;
    return true;
}

void tune_scores_alias(tune_scores *scores, uint32_t prefix, uint32_t evaluation) {
    if (prefix >= scores->by_design.count && !VEC_RESIZE(&scores->by_design, prefix + 1))
        scores->space->failed = true;
    else
        scores->by_design.items[prefix] = evaluation + 1;
}

uint32_t tune_scores_add(tune_scores *scores, tune_evaluation evaluation, const char *cause) {
    uint32_t index = tune_scores_find(scores, evaluation.design);
    if (index != TUNE_NONE)
        return index;
    if (!(evaluation.value > 0))
        evaluation.value = INFINITY;
    index = (uint32_t)scores->evaluations.count;
    if (!VEC_PUSH(&scores->evaluations, evaluation) ||
        (isinf(evaluation.value) && !count_failure(scores, cause ? cause : "no value"))) {
        scores->space->failed = true;
        return 0;
    }
    tune_scores_alias(scores, evaluation.design, index);
    if (evaluation.value < tune_scores_value(scores, scores->best))
        scores->best = index;
    return index;
}

void tune_scores_disqualify(tune_scores *scores, uint32_t evaluation, const char *cause) {
    scores->evaluations.items[evaluation].value = INFINITY;
    scores->space->failed |= !count_failure(scores, cause);
}
