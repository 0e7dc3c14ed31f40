/* Dependence tests: whether a rewrite may change the order of two parts of a loop program. */
#ifndef TRNTUNE_LOOP_DEPENDENCE_H
#define TRNTUNE_LOOP_DEPENDENCE_H

#include "loop/tree.h"

typedef enum loop_direction { LOOP_EARLIER = -1, LOOP_SAME, LOOP_LATER } loop_direction;

/* The first statement's iteration of `first` is earlier than the second statement's iteration of
 * `second`, or the same, or later. The two are mostly one loop. */
typedef struct loop_relation {
    const loop_node *first, *second;
    loop_direction direction;
} loop_relation;

/* Whether an instruction in `first` and one in `second` may touch the same byte, one of them
 * writing it, or share state that no operand names. The iterations are those that `relations`
 * allow; of other loops around both statements, the same one; and of the rest, any.
 *
 *     may two loops be fused?  (a, b) with {a, b, LOOP_LATER}
 *
 * It never misses a dependence. It may see one that is not there, through a predicate, a run-time
 * index, or tiles placed by hand. Each iteration has its own instance of a tile that it declares.
 */
bool loop_may_depend(loop_tree *tree, loop_node *first, loop_node *second,
                     const loop_relation *relations, size_t relation_count);

/* Whether its iterations may run in any order. */
bool loop_is_parallel(loop_tree *tree, loop_node *loop);

/* Whether two iterations may meet in this tensor, which is declared outside the loop. */
bool loop_carries(loop_tree *tree, loop_node *loop, uint32_t tensor);

#endif
