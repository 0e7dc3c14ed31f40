/* Reads a kernel's meaning back as a graph.
 *
 * The unrolled kernel is executed on symbols. A tile holds a *value*: a formula, such as
 * sum(load * load), and for each load where it starts and how it steps along the tile's rows, its
 * columns and the sums. Neighbouring tiles, partial sums and stores that have one formula are
 * joined into one with longer axes. When a few such values cover each result, the tiling is gone.
 *
 *     terms.h    the formulas         join.h     making one value of two
 *     value.h    values and views     tiles.h    what each tile holds
 *     algebra.h  arithmetic on them   execute.h  running them, by meanings.h
 *     arrays.h   the graph, with formula.h for a value and views.h for its loads */
#ifndef TRNTUNE_LIFT_LIFT_H
#define TRNTUNE_LIFT_LIFT_H

#include "bir/program.h"
#include "graph/graph.h"

/* The graph has the kernel's parameters and results, in their order and shapes, and computes in no
 * narrower type. Sums may be in another order. NULL, with the place and the reason, if the kernel
 * does not lift. */
graph *lift_graph(const bir_program *loops, trn_error *error);

#endif
