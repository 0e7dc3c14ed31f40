/* The estimate of a whole graph, which fusion and layout are chosen by. */
#include "lower/plan/search.h"
#include "lower/plan/siblings.h"

#include <math.h>

double planner_total_ns(planner *p) {
    if (planner_partition(p) != GRAPH_NONE)
        return INFINITY;
    siblings_merge_by_estimate(p);
    double total = 0, gap_ns = search_gap_ns(p);
    for (size_t i = 0; i < p->part_count; i++)
        if (p->parts[i].formula)
            total += gap_ns + search_rough_ns(p, p->parts[i].formula);
    return total;
}
