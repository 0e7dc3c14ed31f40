/* Checks a graph a loop nest at a time, however small it is, and prints its problems as JSON.
 *
 *     check_nests GRAPH CORES SEED [spoil]
 *
 * SEED draws the design. With `spoil`, the first loop that can be is one iteration short. */
#include "base/input.h"
#include "bir/expr.h"
#include "driver/meaning.h"
#include "graph/read.h"
#include "lower/lower.h"

#include <stdio.h>
#include <stdlib.h>

static void shorten_a_loop(const isolated_nodes *all) {
    VEC_FOREACH (one, &all->list) {
        VEC_FOREACH (block, &one->loops->blocks) {
            if (block->upper && bir_expr_at(one->loops, block->upper)->value > 1) {
                block->upper = bir_expr_with(one->loops, BIR_EXPR_ADD, block->upper, -1);
                return;
            }
        }
    }
}

static bool lower(char **argv, graph **g, isolated_nodes *all, trn_error *error) {
    buffer text = {0};
    trn_options *options = trn_options_new();
    trn_tuner *tuner = NULL;
    silicon_model constants = silicon_model_of(target_default());
    cost_oracle oracle = cost_oracle_of(&constants);
    lower_settings settings = {.cores = (uint32_t)strtol(argv[2], NULL, 10), .isolated = all};
    bir_program *whole = NULL;
    bool ok = options && trn_options_set(options, "random-design", argv[3], error) &&
              (tuner = trn_tuner_new(options, error)) && trn_tuner_build(tuner, "lower", error) &&
              input_read_file(argv[1], &text, error) &&
              (*g = graph_read(argv[1], text.data, text.size, (graph_settings){0}, error)) &&
              (whole = lower_graph(*g, &oracle, tuner, &settings, error));
    bir_program_free(whole);
    trn_tuner_free(tuner);
    trn_options_free(options);
    buffer_free(&text);
    return ok;
}

int main(int argc, char **argv) {
    trn_error error = {.message = "usage: check_nests GRAPH CORES SEED [spoil]"};
    graph *g = NULL;
    isolated_nodes all = {0};
    check_problems problems = {0};
    check_outcome outcome = {0};
    bool ok = argc >= 4 && lower(argv, &g, &all, &error);
    if (ok && argc > 4)
        shorten_a_loop(&all);
    ok = ok &&
         meaning_check_nests(&all, &(check_settings){.tolerance = -1}, &problems, &outcome, &error);
    json_t *answer = json_pack("{si so}", "nests", (int)outcome.parts, "problems",
                               check_problems_json(&problems));
    if (ok)
        json_dumpf(answer, stdout, 0);
    else
        (void)fprintf(stderr, "%s\n", error.message);
    json_decref(answer);
    VEC_FREE(&outcome.outputs);
    check_problems_free(&problems);
    isolated_nodes_free(&all);
    graph_free(g);
    return !ok;
}
