/* Select, expand, play out at random, back up. */
#include "lower/plan/mcts.h"

#include "base/numeric.h"
#include "base/rng.h"

#include <math.h>

enum { ROUNDS_PER_DEPTH = 24, MOST_ROUNDS = 600 };

typedef struct tree_node {
    struct tree_node *parent, *children[MCTS_WIDEST];
    int expanded;
    double visits, total_reward;
} tree_node;

static int most_promising(const tree_node *node, int width, double exploration) {
    int best = 0;
    double best_score = -INFINITY;
    for (int choice = 0; choice < width; choice++) {
        const tree_node *child = node->children[choice];
        double score = child->total_reward / child->visits +
                       exploration * sqrt(2 * log(node->visits) / child->visits);
        if (score > best_score) {
            best = choice;
            best_score = score;
        }
    }
    return best;
}

static int untried(const tree_node *node, int width, rng *random) {
    int choice = (int)rng_below(random, (uint64_t)width);
    while (node->children[choice])
        choice = (choice + 1) % width;
    return choice;
}

/* Fills in a whole list of choices, and returns the node that was added, or a leaf. A play-out
 * mostly follows the best list so far: on a deep tree, a wholly random one tells nothing. */
static tree_node *descend(const mcts_problem *problem, tree_node *node, double exploration,
                          const uint8_t *best, uint8_t *choices, rng *random,
                          scratch_arena *memory) {
    size_t depth = 0;
    for (; depth < problem->depth && node->expanded && node->expanded == problem->widths[depth];
         depth++) {
        choices[depth] = (uint8_t)most_promising(node, problem->widths[depth], exploration);
        node = node->children[choices[depth]];
    }
    if (depth < problem->depth) {
        choices[depth] = (uint8_t)untried(node, problem->widths[depth], random);
        tree_node *child = node->children[choices[depth++]] = SCRATCH_NEW(memory, tree_node, 1);
        child->parent = node;
        node->expanded++;
        node = child;
    }
    for (size_t left = problem->depth - depth; depth < problem->depth; depth++)
        choices[depth] = rng_below(random, left) < 3
                             ? (uint8_t)rng_below(random, problem->widths[depth])
                             : best[depth];
    return node;
}

double mcts_improve(const mcts_problem *problem, uint8_t *choices, scratch_arena *memory) {
    tree_node root = {0};
    rng random = {0};
    uint8_t *trial = SCRATCH_NEW(memory, uint8_t, problem->depth);
    double start = problem->cost(problem->context, choices), best = 0, worst = 0;
    for (size_t round = 0; round < MIN(ROUNDS_PER_DEPTH * problem->depth, MOST_ROUNDS); round++) {
        tree_node *node =
            descend(problem, &root, (best - worst) / 2, choices, trial, &random, memory);
        double reward = fmax(100 * (1 - problem->cost(problem->context, trial) / start), -100);
        if (reward > best)
            memcpy(choices, trial, problem->depth);
        best = fmax(best, reward);
        worst = fmin(worst, reward);
        for (; node; node = node->parent) {
            node->visits++;
            node->total_reward += reward;
        }
    }
    return best;
}
