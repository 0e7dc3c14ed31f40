/* Each step of a climb ranks the designs that differ in one plan. */
#include "tune/search/guided/acquisition.h"

#include "base/numeric.h"
#include "tune/space/flat.h"

#define CLIMBS 3
#define CLIMB_STEPS 2
#define MOST_DRAWS 128

/* What one look for a candidate works with. */
typedef struct search_step {
    tune_acquisition *own;
    tune_study *study;
    tune_context *context;
    tune_space *space;
} search_step;

/* A move is a plan, numbered among those of all depths. */
static size_t count_moves(const tune_space *space, const tune_candidate *at) {
    tune_ids points = tune_space_shape(space, at->shape);
    size_t moves = 0;
    for (size_t depth = 0; depth < MIN(at->ids.count, points.count); depth++)
        moves += tune_space_point(space, points.items[depth]).plans.count;
    return moves;
}

/* Makes a move on `trial`, and returns its depth. */
static size_t make_move(const search_step *in, size_t move) {
    const tune_features *features = &in->study->features;
    tune_candidate *trial = &in->own->trial;
    const uint32_t *points = tune_space_shape(in->space, trial->shape).items;
    for (size_t depth = 0;; depth++) {
        tune_ids plans = tune_space_point(in->space, points[depth]).plans;
        if (move < plans.count) {
            tune_point_levels levels = features->points.items[points[depth]];
            trial->ids.items[depth] = plans.items[move];
            trial->levels.items[levels.axis] = features->plan_levels.items[levels.first + move];
            return depth;
        }
        move -= plans.count;
    }
}

static void undo_move(const search_step *in, size_t depth) {
    tune_candidate *trial = &in->own->trial, *here = &in->own->here;
    uint32_t point = tune_space_shape(in->space, trial->shape).items[depth];
    uint32_t axis = in->study->features.points.items[point].axis;
    trial->ids.items[depth] = here->ids.items[depth];
    trial->levels.items[axis] = here->levels.items[axis];
}

/* Enters each move from `here`, or an evenly spread sample if there are many. */
static void enter_moves(const search_step *in) {
    tune_candidate *here = &in->own->here, *trial = &in->own->trial;
    size_t moves = count_moves(in->space, here), parts = MIN(moves, TUNE_MOST_QUERIES);
    tune_surrogate_start_ranking(in->study->model, here->levels.items);
    for (size_t part = 0; part < parts; part++) {
        size_t first = part * moves / parts, end = (part + 1) * moves / parts;
        size_t move = first + rng_below(&in->context->random, end - first);
        size_t depth = make_move(in, move);
        if (trial->ids.items[depth] != here->ids.items[depth] &&
            tune_is_fresh(in->study, in->context, TUNE_IDS(&trial->ids)))
            tune_surrogate_enter(in->study->model, trial->levels.items, (uint32_t)move);
        undo_move(in, depth);
    }
}

/* Moves `here` to its neighbour of highest expected improvement, if that is above its own. */
static bool step_up(const search_step *in) {
    tune_candidate *here = &in->own->here, *trial = &in->own->trial;
    tune_candidate_copy(trial, here, in->space);
    if (in->space->failed)
        return false;
    enter_moves(in);
    for (uint32_t move; tune_surrogate_take_best(in->study->model, here->improvement, &move,
                                                 &trial->improvement);) {
        size_t depth = make_move(in, move);
        /* In a tree, a move may remove the points of other moves. */
        if (in->space->flat || !tune_may_repeat(in->study, in->context, trial->levels.items)) {
            tune_candidate_copy(here, trial, in->space);
            return true;
        }
        undo_move(in, depth);
    }
    return false;
}

static void climb(const search_step *in, int steps) {
    while (steps-- > 0 && step_up(in)) {
    }
    if (in->own->here.improvement > in->own->best.improvement)
        tune_candidate_copy(&in->own->best, &in->own->here, in->space);
}

static tune_ids drawn_design(const search_step *in, uint32_t draw) {
    size_t depths = in->space->flat->points.count;
    return (tune_ids){in->own->drawn.items + draw * depths, depths};
}

/* Starts at the highest ranked of some random designs, if any of them is fresh. */
static bool start_at_random(const search_step *in, uint32_t wanted) {
    tune_candidate *here = &in->own->here;
    uint32_t shape = in->space->flat->shape, draw = 0;
    in->own->drawn.count = 0;
    tune_surrogate_start_ranking(in->study->model, NULL);
    for (; wanted > 0 && draw < MOST_DRAWS; draw++) {
        tune_ids ids = tune_flat_draw(in->space, &in->context->random);
        in->space->failed |= !VEC_APPEND(&in->own->drawn, ids.items, ids.count);
        if (in->space->failed || !tune_is_fresh(in->study, in->context, drawn_design(in, draw)))
            continue;
        tune_candidate_set(here, in->study, in->space, drawn_design(in, draw), shape);
        if (!in->space->failed)
            tune_surrogate_enter(in->study->model, here->levels.items, draw);
        wanted--;
    }
    if (!tune_surrogate_take_best(in->study->model, TUNE_NO_IMPROVEMENT, &draw, &here->improvement))
        return false;
    tune_candidate_set(here, in->study, in->space, drawn_design(in, draw), shape);
    return true;
}

const tune_candidate *tune_acquire(tune_acquisition *acquisition, tune_study *study,
                                   tune_context *context, bool opening) {
    search_step in = {acquisition, study, context, context->space};
    tune_candidate *best = &acquisition->best;
    best->improvement = TUNE_NO_IMPROVEMENT;
    if (in.space->flat && start_at_random(&in, opening ? 1 : TUNE_MOST_QUERIES)) {
        if (opening)
            return &acquisition->here;
        climb(&in, CLIMB_STEPS);
    }
    for (size_t rank = 0; rank < study->rows.count && (rank < CLIMBS || best->improvement < 0);
         rank++) {
        tune_candidate_start(&acquisition->here, study, context, rank);
        climb(&in, opening ? 1 : CLIMB_STEPS);
    }
    return best->improvement >= 0 && !in.space->failed ? best : NULL;
}

void tune_acquisition_free(tune_acquisition *acquisition) {
    tune_candidate_free(&acquisition->here);
    tune_candidate_free(&acquisition->trial);
    tune_candidate_free(&acquisition->best);
    VEC_FREE(&acquisition->drawn);
}
