/* The order of the decisions, and the memory that they use. */
#include "lower/lower.h"

#include "bir/build.h"
#include "lower/legalize/legalize.h"
#include "lower/plan/planner.h"

const option_spec lower_options[] = {
    {.name = "layout-transform-heuristic",
     .value = "greedy|mcts",
     .commands = "sim compile run check tune diff",
     .help = "how partition axes and transposes are chosen where no design says (default greedy)"},
    {0},
};

static bool plan_and_export(planner *p, bir_program *program, bool by_mcts) {
    planner_start(p);
    if (!planner_choose_fusion(p) || !planner_choose_layouts(p, by_mcts))
        return false;
    bir_begin_function(program, "sg0000", 0);
    nest_exporter exporter = nest_exporter_new(program, &p->kept, &p->lasting);
    for (size_t i = 0; i < p->part_count; i++) {
        if (!p->parts[i].formula)
            nest_export_collective(&exporter, p->parts[i].work.node);
        else if (!planner_tile_part(p, &p->parts[i], &exporter))
            return false;
    }
    bir_end_block(program);
    return bir_built(program, p->error);
}

/* In a function of its own, so that no local variable lives across the jump. */
static bool run_guarded(planner *p, bir_program *program, bool by_mcts) {
    jmp_buf escape;
    p->lasting.escape = p->reading.escape = p->trial.escape = &escape;
    bool done = false;
    if (setjmp(escape) == 0)
        done = plan_and_export(p, program, by_mcts);
    else
        done = error_no_memory(p->error);
    p->lasting.escape = p->reading.escape = p->trial.escape = NULL;
    return done;
}

bir_program *lower_graph(const graph *g, const cost_oracle *oracle, trn_tuner *tuner,
                         const trn_options *options, trn_error *error) {
    static const char *const heuristics[] = {"greedy", "mcts", NULL};
    int heuristic = 0;
    if (!option_choice(options, "layout-transform-heuristic", heuristics, &heuristic, error))
        return NULL;
    graph *legal = legalize_graph(g, oracle->target, error);
    if (!legal)
        return NULL;
    bir_program *program = bir_program_new(oracle->target);
    if (!program) {
        graph_free(legal);
        error_no_memory(error);
        return NULL;
    }
    planner p = {
        .graph = legal, .oracle = oracle, .tuner = tuner, .options = options, .error = error};
    bool done = run_guarded(&p, program, heuristic == 1);
    scratch_free(&p.lasting);
    scratch_free(&p.reading);
    scratch_free(&p.trial);
    graph_free(legal);
    if (!done)
        bir_program_free(program);
    return done ? program : NULL;
}
