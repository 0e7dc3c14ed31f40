/* A model's distinct loop nests, each as a program of its own. Their values can be checked in a
 * time that follows the kinds of layer, and not their number. */
#ifndef TRNTUNE_LOWER_ISOLATED_H
#define TRNTUNE_LOWER_ISOLATED_H

#include "bir/program.h"
#include "graph/evaluate.h"

/* The parts that write one node. The arrays have no data, and are in the order of the program's
 * parameters and results. */
typedef struct isolated_node {
    bir_program *loops;
    VEC(graph_array) given, results;
} isolated_node;

typedef struct isolated_nodes {
    graph *graph; /* as it was lowered; NULL if nothing was isolated */
    VEC(isolated_node) list;
} isolated_nodes;

static inline void isolated_nodes_free(isolated_nodes *all) {
    VEC_FOREACH (one, &all->list) {
        bir_program_free(one->loops);
        VEC_FREE(&one->given);
        VEC_FREE(&one->results);
    }
    VEC_FREE(&all->list);
    graph_free(all->graph);
    all->graph = NULL;
}

#endif
