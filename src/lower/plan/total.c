/* The estimate of a whole graph, which fusion and layout are chosen by. */
#include "lower/plan/access.h"
#include "lower/plan/cores.h"
#include "lower/plan/search.h"
#include "lower/plan/siblings.h"

#include <math.h>

double planner_total_ns(planner *p) {
    if (planner_partition_sample(p) != GRAPH_NONE)
        return INFINITY;
    siblings_merge_by_estimate(p);
    double total = 0, gap_ns = search_gap_ns(p);
    /* A plain copy is likely to be coalesced, and otherwise costs the same under every plan. */
    for (const part *which = p->parts; which < p->parts + p->part_count; which++)
        if (which->formula && !part_copied(which))
            total +=
                p->layers.weight[which->work.node] * (gap_ns + cores_rough_ns(p, which->formula));
    return total;
}
