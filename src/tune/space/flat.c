/* Building a flat space, and walking it depth first. A restriction prunes as soon as its bounds
 * show that it cannot hold. */
#include "tune/space/flat.h"

#include "base/limits.h"
#include "base/numeric.h"
#include "tune/protocol.h"

#include <string.h>

/* Restrictions that bounds say nothing of, such as a remainder, could make a walk take for ever. */
#define MOST_STEPS_TO_COMPLETE 1000000
#define MOST_STEPS_TO_DRAW 200 /* for each parameter */
#define MOST_STEPS_TO_LIST 100000000
#define STEPS_TO_TRY_LISTING 50000 /* and for each design found: */
#define STEPS_EARNED_BY_A_DESIGN 16

/* For each parameter, in a random order, which may put off a restriction until too late. */
#define MOST_STEPS_SHUFFLED 8

/* After so many refusals the restrictions have little slack left for a random walk to use. */
#define MOST_RANDOM_REFUSALS 16

static void free_flat(tune_flat *flat) {
    VEC_FREE(&flat->points);
    VEC_FREE(&flat->sorted_rows);
    VEC_FREE(&flat->trial);
    tune_bounds_free(&flat->bounds);
    tune_restrictions_free(&flat->restrictions);
    free(flat);
}

bool tune_flat_add_parameter(tune_space *space, const char *name, tune_ids values,
                             trn_error *error) {
    if (!space->flat && !(space->flat = calloc(1, sizeof *space->flat)))
        return error_no_memory(error);
    space->free_flat = free_flat;
    tune_flat *flat = space->flat;
    if (flat->points.count == LIMIT_NESTING)
        return error_set(error, "more than the limit of %d parameters", LIMIT_NESTING);
    if (values.count == 0)
        return error_set(error, "parameter %s has no values", name);
    json_t *text = json_text(name);
    uint32_t symbol = tune_space_add_symbol(space, text);
    json_decref(text);
    VEC_FOREACH (point, &flat->points)
        if (tune_space_point(space, *point).name == symbol)
            return error_set(error, "parameter %s is named twice", name);

    bool *seen = calloc(intern_count(&space->symbols), sizeof *seen);
    tune_id_list distinct = {0};
    for (size_t i = 0; seen && i < values.count; i++) {
        if (!seen[values.items[i]])
            space->failed |= !VEC_PUSH(&distinct, values.items[i]);
        seen[values.items[i]] = true;
    }
    uint32_t point = tune_space_add_point(space, symbol, TUNE_IDS(&distinct));
    space->failed |= !seen || !VEC_PUSH(&flat->points, point);
    free(seen);
    VEC_FREE(&distinct);
    return !space->failed || error_no_memory(error);
}

bool tune_flat_add_restriction(tune_space *space, const char *text, trn_error *error) {
    return tune_restrictions_add(&space->flat->restrictions, space, TUNE_IDS(&space->flat->points),
                                 text, error);
}

static int compare_prefix(const uint32_t *a, const uint32_t *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static int compare_rows(const void *a, const void *b, void *space) {
    tune_ids first = tune_space_design(space, *(const uint32_t *)a);
    return compare_prefix(first.items, tune_space_design(space, *(const uint32_t *)b).items,
                          first.count);
}

bool tune_flat_finish(tune_space *space, trn_error *error) {
    tune_flat *flat = space->flat;
    if (!flat)
        return error_set(error, "there is no parameter to tune");
    flat->shape = tune_space_add_shape(space, TUNE_IDS(&flat->points));
    tune_space_copy_ids(space, &flat->sorted_rows, TUNE_IDS(&space->listed));
    if (space->failed || !VEC_RESIZE(&flat->trial, flat->points.count) ||
        !tune_bounds_init(&flat->bounds, &flat->restrictions, space, TUNE_IDS(&flat->points)))
        return error_no_memory(error);
    if (space->listed.count > 0) {
        qsort_r(flat->sorted_rows.items, flat->sorted_rows.count, sizeof(uint32_t), compare_rows,
                space);
        space->is_listed = true;
        flat->baseline = space->listed.items[0];
        return true;
    }
    for (size_t depth = 0; depth < flat->points.count; depth++)
        flat->trial.items[depth] =
            tune_space_point(space, flat->points.items[depth]).plans.items[0];
    flat->baseline = tune_space_add_design(space, TUNE_IDS(&flat->trial));
    const char *broken =
        tune_restrictions_broken(&flat->restrictions, space, TUNE_IDS(&flat->trial));
    return !broken ||
           error_set(error,
                     "the baseline, which takes each parameter's first value, breaks the "
                     "restriction \"%s\"",
                     broken);
}

bool tune_flat_read(tune_space *space, json_t *description, trn_error *error) {
    json_t *parameters = json_object_get(description, "params"), *item;
    json_t *restrictions = json_object_get(description, "restrictions");
    if (json_object_size(parameters) == 0)
        return error_set(error, "\"params\" must map each parameter's name to a list of values");
    if (restrictions && !json_is_array(restrictions))
        return error_set(error, "\"restrictions\" must be a list of strings");
    const char *name;
    json_object_foreach (parameters, name, item) {
        if (!tune_is_design(item))
            return error_set(error, "parameter %s must have a list of numbers or strings", name);
        tune_ids values = tune_space_design(space, tune_space_add_json_design(space, item));
        if (!tune_flat_add_parameter(space, name, values, error))
            return false;
    }
    size_t index;
    json_array_foreach (restrictions, index, item) {
        if (!json_is_string(item))
            return error_set(error, "\"restrictions\" must be a list of strings");
        if (!tune_flat_add_restriction(space, json_string_value(item), error))
            return error_prefix(error, "restriction %zu", index + 1);
    }
    return tune_flat_finish(space, error);
}

static bool some_row_starts_with(const tune_space *space, tune_ids prefix) {
    const tune_id_list *rows = &space->flat->sorted_rows;
    for (size_t low = 0, high = rows->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_prefix(tune_space_design(space, rows->items[middle]).items,
                                   prefix.items, prefix.count);
        if (order == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool tune_flat_allows(const tune_space *space, tune_ids design) {
    if (space->flat->sorted_rows.count > 0)
        return some_row_starts_with(space, design);
    return !tune_restrictions_broken(&space->flat->restrictions, space, design);
}

/* Gives the trial its next value, and says whether a design may start so. */
static bool try_value(tune_space *space, size_t depth, uint32_t value) {
    tune_flat *flat = space->flat;
    flat->trial.items[depth] = value;
    if (flat->sorted_rows.count > 0)
        return some_row_starts_with(space, (tune_ids){flat->trial.items, depth + 1});
    return tune_bounds_assign(&flat->bounds, space, depth, value);
}

typedef struct walk {
    tune_space *space;
    tune_ids wanted; /* tried first at each depth */
    rng *random;
    bool (*stop_at)(struct walk *); /* called on each design; NULL stops at the first */
    const uint32_t *order;          /* of the parameters; NULL for their own */
    size_t steps_left, refusals, found, most, steps_earned;
} walk;

static size_t first_to_try(walk *at, size_t depth, tune_ids values) {
    if (depth < at->wanted.count)
        return tune_ids_find(values, at->wanted.items[depth]) % values.count;
    if (at->random && !(at->order && at->refusals > MOST_RANDOM_REFUSALS))
        return rng_below(at->random, values.count);
    const tune_space *space = at->space;
    return tune_ids_find(values, tune_space_design(space, space->flat->baseline).items[depth]);
}

/* Returns true if it stopped at a design, which is then in `trial`. */
static bool descend(walk *at, size_t assigned) {
    tune_flat *flat = at->space->flat;
    if (assigned == flat->points.count)
        return !at->stop_at || at->stop_at(at);
    size_t depth = at->order ? at->order[assigned] : assigned;
    tune_ids values = tune_space_point(at->space, flat->points.items[depth]).plans;
    size_t first = first_to_try(at, depth, values);
    for (size_t i = 0; i < values.count && at->steps_left > 0; i++) {
        at->steps_left--;
        if (try_value(at->space, depth, values.items[(first + i) % values.count]) &&
            descend(at, assigned + 1))
            return true;
        at->refusals++;
    }
    tune_bounds_assign(&flat->bounds, at->space, depth, TUNE_NONE);
    return false;
}

/* From the first `fixed` values of the trial. */
static bool walk_from(walk *at, size_t fixed) {
    tune_flat *flat = at->space->flat;
    tune_ids prefix = {flat->trial.items, fixed};
    return (flat->sorted_rows.count > 0 ? some_row_starts_with(at->space, prefix)
                                        : tune_bounds_start(&flat->bounds, at->space, prefix)) &&
           descend(at, fixed);
}

/* In a fixed order the first parameters would use up all that the restrictions allow. */
static bool draw_shuffled(tune_space *space, rng *random) {
    size_t count = space->flat->points.count;
    if (space->flat->restrictions.all.count == 0)
        return false;
    uint32_t order[LIMIT_NESTING] = {0};
    for (uint32_t depth = 0; depth < count; depth++) {
        size_t place = rng_below(random, depth + 1);
        order[depth] = order[place];
        order[place] = depth;
    }
    return walk_from(
        &(walk){space, .random = random, .order = order, .steps_left = MOST_STEPS_SHUFFLED * count},
        0);
}

static bool complete_trial(tune_space *space, tune_ids wanted, size_t fixed, rng *random) {
    if (random && wanted.count == 0 && draw_shuffled(space, random))
        return true;
    return walk_from(&(walk){space, wanted, random, .steps_left = MOST_STEPS_TO_COMPLETE}, fixed);
}

/* Whether some design starts with `prefix` and then `plan`. */
static bool can_follow(tune_space *space, tune_ids prefix, uint32_t plan) {
    uint32_t *trial = space->flat->trial.items;
    for (size_t depth = 0; depth < prefix.count; depth++)
        trial[depth] = prefix.items[depth];
    trial[prefix.count] = plan;
    return complete_trial(space, (tune_ids){0}, prefix.count + 1, NULL);
}

void tune_space_next_plans(tune_space *space, tune_ids design, uint32_t shape, size_t depth,
                           tune_id_list *plans) {
    tune_ids points = tune_space_shape(space, shape);
    plans->count = 0;
    if (depth >= points.count)
        return;
    tune_ids offered = tune_space_point(space, points.items[depth]).plans;
    for (size_t i = 0; i < offered.count; i++)
        if (!space->flat || can_follow(space, (tune_ids){design.items, depth}, offered.items[i]))
            space->failed |= !VEC_PUSH(plans, offered.items[i]);
}

uint32_t tune_flat_complete(tune_space *space, tune_ids wanted, size_t fixed, rng *random) {
    tune_id_list *trial = &space->flat->trial;
    for (size_t depth = 0; depth < fixed; depth++)
        trial->items[depth] = wanted.items[depth];
    return complete_trial(space, wanted, fixed, random)
               ? tune_space_add_design(space, TUNE_IDS(trial))
               : TUNE_NONE;
}

tune_ids tune_flat_draw(tune_space *space, rng *random) {
    if (space->is_listed)
        return tune_space_design(space,
                                 space->listed.items[rng_below(random, space->listed.count)]);
    tune_flat *flat = space->flat;
    walk at = {space, .random = random, .steps_left = MOST_STEPS_TO_DRAW * flat->points.count};
    return draw_shuffled(space, random) || walk_from(&at, 0)
               ? TUNE_IDS(&flat->trial)
               : tune_space_design(space, flat->baseline);
}

static bool count_design(walk *at) {
    at->steps_left += at->steps_earned;
    return ++at->found > at->most;
}

static bool list_design(walk *at) {
    tune_space *space = at->space;
    uint32_t design = tune_space_add_design(space, TUNE_IDS(&space->flat->trial));
    space->failed |= !VEC_PUSH(&space->listed, design);
    return space->failed;
}

void tune_flat_list(tune_space *space, size_t most, bool at_any_cost) {
    if (space->is_listed)
        return;
    walk counting = {space, .stop_at = count_design, .most = most,
                     .steps_left = at_any_cost ? MOST_STEPS_TO_LIST : STEPS_TO_TRY_LISTING,
                     .steps_earned = STEPS_EARNED_BY_A_DESIGN};
    if (walk_from(&counting, 0) || counting.steps_left == 0)
        return;
    space->is_listed =
        !walk_from(&(walk){space, .stop_at = list_design, .steps_left = SIZE_MAX}, 0);
}
