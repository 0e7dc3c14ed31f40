#include "rewrite/changes.h"

#include <math.h>
#include <stdio.h>

#define SAMPLE_INSTRUCTIONS 20000

/* Less than this share of the time is too little to tell from what a shortened run leaves out. */
#define LEAST_SAVING 0.004

/* After each number of steps. */
typedef struct stages {
    const rewrite_timer *timer;
    bir_program *programs[REWRITE_MOST_STEPS + 1];
    rewrite_account accounts[REWRITE_MOST_STEPS + 1];
    double ns[REWRITE_MOST_STEPS + 1];
} stages;

static void time_stage(void *context, size_t index, void *scratch) {
    (void)scratch;
    stages *all = context;
    if (!rewrite_time(all->timer, all->programs[index], SAMPLE_INSTRUCTIONS, &all->ns[index], NULL))
        all->ns[index] = INFINITY;
}

static const char *first_advice(const rewrite_history *history) {
    if (history->plan->is_lifted)
        return "Choose the tiles, loops and instructions anew for what the kernel computes, as for "
               "a graph.";
    return history->was_legacy
               ? "Use the current API, and make each tile in the innermost loop that can have it."
               : REWRITE_PORT_ADVICE;
}

/* Of the stages from `first` to `last`. */
static rewrite_change change_of(const rewrite_history *history, const stages *all, int first,
                                int last) {
    rewrite_change change = {.steps = last};
    for (int stage = first; stage <= last; stage++) {
        const rewrite_account *account = &all->accounts[stage];
        if (stage == 0 && last > 0 && !history->plan->is_lifted)
            continue;
        buffer_format(&change.message, "%s%s", change.message.size ? " Then: " : "",
                      stage ? buffer_text(&account->advice) : first_advice(history));
        change.accuracy = MAX(change.accuracy, account->accuracy);
        bool has_line = bir_source_at(all->programs[stage], account->source)->line > 0;
        if (!change.where.text[0] && has_line && (first > 0 || !history->plan->is_lifted))
            change.where = bir_source_place(all->programs[stage], account->source);
    }
    if (!change.where.text[0])
        snprintf(change.where.text, sizeof change.where.text, "%s", history->where);
    return change;
}

static bool group_stages(const rewrite_history *history, const stages *all,
                         rewrite_changes *changes) {
    double before_ns = history->before_ns;
    for (int first = 0, stage = 0; stage <= history->plan->count; stage++) {
        bool is_last = stage == history->plan->count;
        double ns = is_last ? history->after_ns : round(all->ns[stage]);
        if (!is_last && (ns > before_ns * (1 - LEAST_SAVING) || ns <= history->after_ns))
            continue;
        rewrite_change change = change_of(history, all, first, stage);
        change.saving_ns = before_ns - ns;
        if (change.message.failed || !VEC_PUSH(changes, change)) {
            buffer_free(&change.message);
            return false;
        }
        before_ns = ns;
        first = stage + 1;
    }
    return true;
}

bool rewrite_list_changes(const rewrite_history *history, const rewrite_timer *timer,
                          parallel_pool *pool, rewrite_changes *changes, trn_error *error) {
    const rewrite_plan *plan = history->plan;
    stages all = {timer, {bir_program_clone(history->start)}, .ns = {0}};
    all.accounts[0].accuracy = plan->is_lifted ? LOOP_ROUNDS_OTHERWISE : LOOP_EXACT;
    bool ok = all.programs[0] || error_no_memory(error);
    for (int i = 0; ok && i < plan->count; i++)
        ok = (all.programs[i + 1] =
                  rewrite_advance(all.programs[i], &plan->steps[i], &all.accounts[i + 1], error));
    ok = ok && ((parallel_for(pool, (size_t)plan->count, 0, time_stage, &all) &&
                 group_stages(history, &all, changes)) ||
                error_no_memory(error));
    for (int i = 0; i <= plan->count; i++) {
        bir_program_free(all.programs[i]);
        buffer_free(&all.accounts[i].advice);
    }
    return ok;
}

void rewrite_changes_free(rewrite_changes *changes) {
    VEC_FOREACH (change, changes)
        buffer_free(&change->message);
    VEC_FREE(changes);
}
