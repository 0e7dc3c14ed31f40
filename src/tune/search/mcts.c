/* MonteCarloTreeSearch. A node is a prefix, scored with the baseline's choices after it.
 *
 * A round selects by best reward, expands one untried plan, rolls out a few one-step extensions
 * and backs up the best of them. Rounds overlap, so that every worker has something to do: one
 * that is under way already counts as a visit, which steers the next elsewhere. */
#include "base/numeric.h"
#include "tune/search/strategy.h"
#include "tune/space/flat.h"

#include <math.h>
#include <string.h>

#define EXPECTED_DEVIATION 0.5
#define MOST_DRAWN_NODES 20000
#define ROOT 0

typedef struct node {
    uint32_t parent, first_child, next_sibling; /* ROOT ends a chain of children */
    uint32_t plan, depth;
    uint32_t evaluation;                          /* TUNE_NONE while its helper compiles */
    uint32_t untried_at, untried;                 /* a run of `actions` */
    uint32_t visits, rounds_begun;                /* through this node */
    uint32_t rollouts_out;                        /* of the round that made it */
    bool closed;                                  /* nothing below it can be expanded now */
    double own_reward, best_reward, rollout_best; /* percent saved against the baseline */
} node;

typedef struct rollout {
    uint32_t node, plan;
} rollout;

typedef struct mcts {
    VEC(node) nodes;
    tune_id_list actions, scratch;
    VEC(rollout) rollouts; /* waiting to be proposed */
    int64_t rounds;
    double reference, lowest_reward, highest_reward;
} mcts;

static double reward_of(mcts *tree, const tune_context *context, uint32_t evaluation) {
    double value = tune_scores_value(context->scores, evaluation);
    if (isinf(value))
        return -INFINITY;
    if (tree->reference == 0) /* the baseline, unless that failed */
        tree->reference = value;
    double reward = (tree->reference - value) / tree->reference * 100;
    tree->lowest_reward = fmin(tree->lowest_reward, reward);
    tree->highest_reward = fmax(tree->highest_reward, reward);
    return reward;
}

static void update_closed(mcts *tree, uint32_t index) {
    for (node *nodes = tree->nodes.items;; index = nodes[index].parent) {
        bool closed = nodes[index].untried == 0;
        for (uint32_t child = nodes[index].first_child; closed && child != ROOT;
             child = nodes[child].next_sibling)
            closed = nodes[child].closed;
        nodes[index].closed = closed;
        if (index == ROOT)
            return;
    }
}

static void learn_actions(mcts *tree, tune_context *context, uint32_t index, uint32_t evaluation) {
    node *at = &tree->nodes.items[index];
    tune_space_next_plans(context->space, tune_scores_design(context->scores, evaluation),
                          context->scores->evaluations.items[evaluation].shape, at->depth,
                          &tree->scratch);
    at->evaluation = evaluation;
    at->untried_at = (uint32_t)tree->actions.count;
    if (VEC_APPEND(&tree->actions, tree->scratch.items, tree->scratch.count))
        at->untried = (uint32_t)tree->scratch.count;
    else
        context->space->failed = true;
    update_closed(tree, index);
}

static bool add_node(mcts *tree, tune_context *context, uint32_t parent, uint32_t plan) {
    node added = {.parent = parent,
                  .plan = plan,
                  .evaluation = TUNE_NONE,
                  .closed = true,
                  .best_reward = -INFINITY,
                  .rollout_best = -INFINITY};
    uint32_t index = (uint32_t)tree->nodes.count;
    if (index != ROOT) {
        added.depth = tree->nodes.items[parent].depth + 1;
        added.next_sibling = tree->nodes.items[parent].first_child;
    }
    context->space->failed |= !VEC_PUSH(&tree->nodes, added);
    if (!context->space->failed)
        tree->nodes.items[parent].first_child = index;
    return !context->space->failed;
}

static bool has_higher_id(const tune_space *space, uint32_t a, uint32_t b) {
    double first = space->numbers.items[a], second = space->numbers.items[b];
    if (first < second || first > second)
        return first > second;
    return strcmp(tune_space_symbol(space, a), tune_space_symbol(space, b)) > 0;
}

static uint32_t select_child(const mcts *tree, const tune_space *space, const node *parent) {
    double spread = tree->highest_reward - tree->lowest_reward;
    double exploration = spread > 0 ? spread * sqrt(EXPECTED_DEVIATION / 2) : 1;
    const node *nodes = tree->nodes.items;
    uint32_t best = ROOT;
    double best_score = 0;
    for (uint32_t index = parent->first_child; index != ROOT; index = nodes[index].next_sibling) {
        const node *child = &nodes[index];
        if (child->closed)
            continue;
        double reward = child->visits > 0 ? child->best_reward : child->own_reward;
        double score =
            reward + exploration * sqrt(2 * log(parent->rounds_begun) / child->rounds_begun);
        bool wins_tie = child->best_reward != nodes[best].best_reward
                            ? child->best_reward > nodes[best].best_reward
                            : has_higher_id(space, child->plan, nodes[best].plan);
        if (best == ROOT || score > best_score || (score == best_score && wins_tie)) {
            best = index;
            best_score = score;
        }
    }
    return best;
}

static bool begin_round(mcts *tree, tune_context *context, tune_proposal *proposal) {
    uint32_t index = ROOT;
    while (tree->nodes.items[index].untried == 0)
        index = select_child(tree, context->space, &tree->nodes.items[index]);
    node *parent = &tree->nodes.items[index];
    tune_id_list untried = {tree->actions.items + parent->untried_at, parent->untried--, 0};
    uint32_t plan = tune_draw(context, &untried);
    *proposal = tune_propose_step(context, parent->evaluation, parent->depth, plan, &tree->scratch);
    proposal->tag = (uint32_t)tree->nodes.count;
    if (!add_node(tree, context, index, plan))
        return false;
    update_closed(tree, index);
    for (index = proposal->tag; index != ROOT; index = tree->nodes.items[index].parent)
        tree->nodes.items[index].rounds_begun++;
    tree->nodes.items[ROOT].rounds_begun++;
    tree->rounds++;
    return true;
}

static bool ask(void *state, tune_context *context, tune_proposal *proposal) {
    mcts *tree = state;
    if (tree->nodes.count == 0) {
        if (!add_node(tree, context, ROOT, 0))
            return false;
        reward_of(tree, context, 0);
        learn_actions(tree, context, ROOT, 0);
    }
    if (tree->rollouts.count > 0) {
        rollout next = tree->rollouts.items[--tree->rollouts.count];
        const node *from = &tree->nodes.items[next.node];
        *proposal =
            tune_propose_step(context, from->evaluation, from->depth, next.plan, &tree->scratch);
        proposal->tag = next.node;
        return true;
    }
    return tree->rounds < context->iterations && !tree->nodes.items[ROOT].closed &&
           begin_round(tree, context, proposal);
}

static void back_up(mcts *tree, uint32_t index, double reward) {
    for (;; index = tree->nodes.items[index].parent) {
        node *at = &tree->nodes.items[index];
        at->visits++;
        at->best_reward = fmax(at->best_reward, reward);
        if (index == ROOT)
            return;
    }
}

static void tell(void *state, tune_context *context, tune_answer answer) {
    mcts *tree = state;
    node *at = &tree->nodes.items[answer.tag];
    double reward = reward_of(tree, context, answer.evaluation);
    if (at->evaluation != TUNE_NONE) {
        at->rollout_best = fmax(at->rollout_best, reward);
        if (--at->rollouts_out == 0)
            back_up(tree, answer.tag, at->rollout_best);
        return;
    }
    at->own_reward = reward;
    learn_actions(tree, context, answer.tag, answer.evaluation);
    at->rollouts_out = (uint32_t)MIN((int64_t)at->untried, context->config->max_simulations);
    for (uint32_t i = 0; i < at->rollouts_out; i++) {
        rollout next = {answer.tag, tune_draw(context, &tree->scratch)};
        context->space->failed |= !VEC_PUSH(&tree->rollouts, next);
    }
    if (at->rollouts_out == 0)
        back_up(tree, answer.tag, reward);
}

static void draw_edge(const tune_space *space, const node *to, size_t index, buffer *out) {
    buffer plan = {0};
    tune_space_write_word(space, to->plan, &plan);
    buffer_format(out, "  n%u -> n%zu [label=\"", to->parent, index);
    for (const char *at = buffer_text(&plan); *at; at++) {
        buffer_add(out, *at == '"' || *at == '\\' ? "\\" : "");
        buffer_append(out, at, 1);
    }
    buffer_add(out, "\"];\n");
    buffer_free(&plan);
}

static void draw(const void *state, const tune_context *context, buffer *out) {
    const mcts *tree = state;
    double spread = tree->highest_reward - tree->lowest_reward;
    buffer_add(out, "digraph mcts {\n  node [shape=box, style=filled];\n");
    for (size_t index = 0; index < MIN(tree->nodes.count, MOST_DRAWN_NODES); index++) {
        const node *at = &tree->nodes.items[index];
        double above_worst = at->best_reward - tree->lowest_reward;
        double hue = isinf(above_worst) ? 0 : spread > 0 ? 0.25 * above_worst / spread : 0.25;
        buffer_format(out,
                      "  n%zu [label=\"best: %.2f\\nvisits: %u\", fillcolor=\"%.3f 0.6 1.0\"];\n",
                      index, at->best_reward, at->visits, hue);
        if (index != ROOT)
            draw_edge(context->space, at, index, out);
    }
    buffer_add(out, "}\n");
}

static void free_state(void *state) {
    mcts *tree = state;
    VEC_FREE(&tree->nodes);
    VEC_FREE(&tree->actions);
    VEC_FREE(&tree->scratch);
    VEC_FREE(&tree->rollouts);
}

const tune_strategy tune_mcts = {.name = "MonteCarloTreeSearch",
                                 .short_name = "mcts",
                                 .default_iterations = 100,
                                 .state_size = sizeof(mcts),
                                 .ask = ask,
                                 .tell = tell,
                                 .draw = draw,
                                 .free = free_state};
