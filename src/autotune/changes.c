#include "autotune/changes.h"

#include "base/json_build.h"
#include "base/path.h"
#include "rewrite/changes.h"
#include "rewrite/obstacles.h"

#include <math.h>

#define LEAST_TRACED_ERROR 2e-6

static bool changes_values_later(const rewrite_changes *changes, const rewrite_change *change) {
    while (++change < changes->items + changes->count) {
        if (change->accuracy != LOOP_EXACT)
            return true;
    }
    return false;
}

/* An exact change leaves the error as it is, so the last that is not has the winner's. That has it
 * all, if it is no more than a few roundings of float32. */
static bool list_changes(const rewriter *run, const rewriter_candidate *winner, json_t **list,
                         trn_error *error) {
    rewrite_history history = {
        &winner->plan,       winner->plan.is_lifted ? run->lifted : run->normal,
        run->request->input, run->loops->is_legacy_kernel,
        run->original_ns,    winner->ns};
    rewrite_changes changes = {0};
    bool ok = rewrite_list_changes(&history, &run->bench.timer, run->pool, &changes, error);
    double before = 0, after = 0;
    for (size_t i = 0; ok && i < changes.count; i++, before = fmax(before, after)) {
        const rewrite_change *change = &changes.items[i];
        if (change->accuracy != LOOP_EXACT && !changes_values_later(&changes, change))
            after = winner->relative_l2;
        else if (change->accuracy != LOOP_EXACT && winner->relative_l2 > LEAST_TRACED_ERROR)
            ok = rewriter_measure_error(run, &winner->plan, change->steps, &after, error);
        json_append(list, json_pack("{s:o, s:o, s:I, s:f}", "where", json_text(change->where.text),
                                    "message", json_text(buffer_text(&change->message)),
                                    "saving_ns", (json_int_t)change->saving_ns, "added_error",
                                    fmax(fmin(after, winner->relative_l2) - before, 0)));
    }
    rewrite_changes_free(&changes);
    return ok;
}

static void leave(json_t **list, const char *where, const char *what, const char *why) {
    json_t *entry = json_pack("{s:o, s:o}", "where", json_text(where), "message",
                              json_sprintf("%s: %s.", what, why));
    size_t index;
    json_t *known;
    json_array_foreach (*list, index, known) {
        if (json_equal(known, entry)) {
            json_decref(entry);
            return;
        }
    }
    json_append(list, entry);
}

static bool list_what_is_left(const rewriter *run, json_t **list, trn_error *error) {
    if (run->refusal.message[0]) {
        leave(list, run->request->input, "The kernel is left as it is", run->refusal.message);
        return true;
    }
    VEC_FOREACH (loop, &run->unrolled) {
        if (!loop->is_peeled)
            leave(list, bir_source_place(run->loops, loop->source).text,
                  "This loop is written out, and its iterations are rewritten one by one",
                  loop->reason);
    }
    rewrite_obstacles obstacles = {0};
    bool ok = !run->normal || rewrite_list_obstacles(run->normal, &obstacles, error);
    VEC_FOREACH (obstacle, &obstacles)
        leave(list, bir_source_place(run->normal, obstacle->source).text, obstacle->what,
              obstacle->why);
    VEC_FREE(&obstacles);
    return ok;
}

bool autotune_say_changes(const rewriter *run, const rewriter_candidate *winner, json_t **summary,
                          trn_error *error) {
    json_t *changes = json_array(), *left = json_array();
    bool ok = (!winner || list_changes(run, winner, &changes, error)) &&
              list_what_is_left(run, &left, error);
    if (!winner && run->loops && run->loops->is_legacy_kernel)
        leave(&left, run->request->input, "Keep using the original",
              "kernel.py says the same in the current API, where it may be slower");
    json_put(summary, "changes", changes);
    json_put(summary, "left", left);
    if (winner) {
        path_buffer file;
        ok = ok && path_join(&file, run->request->folder, REWRITTEN_FILE, error);
        json_put(summary, "kernel", json_text(ok ? file.text : ""));
        json_put(summary, "checked", json_text(buffer_text(&winner->checked)));
        json_put(summary, "relative_l2", json_real(winner->relative_l2));
    }
    return ok && (*summary || error_no_memory(error));
}
