/* What the scheduler knows of a program before it places anything: costs, successors, urgency. */
#ifndef TRNTUNE_BACKEND_SCHEDULE_DAG_H
#define TRNTUNE_BACKEND_SCHEDULE_DAG_H

#include "base/numeric.h"
#include "cost/oracle.h"

typedef struct schedule_node {
    /* The least time from its start to the end of the program: by the longest path of edges, or by
     * the work that its engine has left in program order. */
    uint64_t height;
    uint32_t first_successor; /* they end where the next node's begin */
    uint32_t unplaced_producers : 31;
    uint32_t is_flexible : 1; /* it may move between the vector and the scalar engine */
} schedule_node;

typedef struct schedule_dag {
    cost_record *costs;
    schedule_node *nodes;
    uint32_t *successors;
} schedule_dag;

/* Also gives a first engine to the instructions that have none. Free `dag` either way. */
bool schedule_dag_build(schedule_dag *dag, bir_program *program, const cost_oracle *oracle,
                        trn_error *error);
void schedule_dag_free(schedule_dag *dag);

/* Moves a flexible instruction to its other engine, and prices it there. */
bool schedule_swap_engine(bir_program *program, const cost_oracle *oracle, uint32_t instr,
                          cost_record *cost, trn_error *error);

/* Bounds one engine's lead over another, since work that lies far apart cannot overlap. */
static inline int64_t schedule_recent(int64_t lead_ns) {
    enum { LONGEST_LEAD_NS = 20000 };
    return MAX(MIN(lead_ns, LONGEST_LEAD_NS), -LONGEST_LEAD_NS);
}

/* How long it holds its timeline. */
static inline uint32_t schedule_busy_ns(const cost_record *cost) {
    return MAX(cost->issue_ns, cost->descriptor_ns);
}

#endif
