/* Prices the instructions, shares the flexible ones between two engines, and finds the heights. */
#include "backend/schedule/dag.h"

#include "cost/memo.h"

/* A store lets the loads pass that follow it within so much work of the DMA engines. */
enum { STORE_PATIENCE_NS = 16000 };

bool schedule_swap_engine(bir_program *program, const cost_oracle *oracle, uint32_t instr,
                          cost_record *cost, trn_error *error) {
    uint8_t *chosen = &program->instrs.items[instr].engine;
    *chosen = *chosen == ENGINE_DVE ? ENGINE_ACTIVATION : ENGINE_DVE;
    return cost_of(oracle, program, instr, cost, error);
}

/* Flexible instructions start on the vector engine. */
static bool price(schedule_dag *dag, bir_program *program, const cost_oracle *oracle,
                  trn_error *error) {
    uint32_t count = (uint32_t)program->instrs.count;
    for (uint32_t at = 0; at < count; at++) {
        bir_instr *instr = &program->instrs.items[at];
        dag->nodes[at].is_flexible = instr->engine == ENGINE_UNASSIGNED;
        if (dag->nodes[at].is_flexible)
            instr->engine = ENGINE_DVE;
    }
    cost_memo memo = {0};
    uint32_t refused = cost_of_range(&memo, oracle, program, 0, count, dag->costs);
    return refused == count || cost_of(oracle, program, refused, &dag->costs[refused], error);
}

/* A flexible instruction goes where the total work, in program order, stays more level. */
static bool balance(schedule_dag *dag, bir_program *program, const cost_oracle *oracle,
                    trn_error *error) {
    int64_t vector_lead = 0;
    for (uint32_t at = 0; at < program->instrs.count; at++) {
        bir_instr *instr = &program->instrs.items[at];
        cost_record *cost = &dag->costs[at];
        if (dag->nodes[at].is_flexible) {
            cost_record on_scalar;
            if (!schedule_swap_engine(program, oracle, at, &on_scalar, error))
                return false;
            if (vector_lead + cost->issue_ns > on_scalar.issue_ns)
                *cost = on_scalar;
            else
                instr->engine = ENGINE_DVE;
        }
        if (cost->timeline == ENGINE_DVE)
            vector_lead = schedule_recent(vector_lead + cost->issue_ns);
        else if (cost->timeline == ENGINE_ACTIVATION)
            vector_lead = schedule_recent(vector_lead - cost->issue_ns);
    }
    return true;
}

/* From the start of the producer to the earliest start of the consumer. */
static uint64_t edge_ns(const cost_record *producer, const cost_record *consumer,
                        bir_edge_kind kind) {
    bool is_pipelined = producer->timeline == consumer->timeline &&
                        producer->timeline != ENGINE_DMA &&
                        (kind != BIR_EDGE_FLOW || producer->traits & COST_MATMUL);
    return is_pipelined ? producer->issue_ns
                        : (uint64_t)producer->descriptor_ns + producer->latency_ns;
}

static bool is_store(const bir_program *program, const bir_instr *instr, const cost_record *cost) {
    return cost->timeline == ENGINE_DMA && instr->out_count &&
           bir_is_in(program, bir_outs(program, instr), BIR_DRAM);
}

/* Also counts each node's successors, in its first_successor. */
static void find_heights(schedule_dag *dag, const bir_program *program, const bir_block *block) {
    uint64_t work_left[COST_TIMELINES] = {0};
    for (uint32_t at = block->end; at-- > block->first;) {
        const bir_instr *instr = &program->instrs.items[at];
        const cost_record *cost = &dag->costs[at];
        schedule_node *node = &dag->nodes[at];
        work_left[cost->timeline] += schedule_busy_ns(cost);
        uint64_t delay_ns = is_store(program, instr, cost) ? STORE_PATIENCE_NS : 0;
        uint64_t left_ns = work_left[cost->timeline];
        node->height = MAX(node->height, left_ns - MIN(left_ns, delay_ns));
        node->unplaced_producers = instr->edge_count;
        for (uint32_t i = 0; i < instr->edge_count; i++) {
            bir_edge edge = bir_edges(program, instr)[i];
            schedule_node *producer = &dag->nodes[edge.producer];
            uint64_t height = node->height + edge_ns(&dag->costs[edge.producer], cost, edge.kind);
            producer->height = MAX(producer->height, height);
            producer->first_successor++;
        }
    }
}

static void list_successors(schedule_dag *dag, const bir_program *program) {
    uint32_t count = (uint32_t)program->instrs.count, end = 0;
    for (uint32_t at = 0; at <= count; at++) {
        end += dag->nodes[at].first_successor;
        dag->nodes[at].first_successor = end;
    }
    for (uint32_t at = count; at-- > 0;) {
        const bir_instr *instr = &program->instrs.items[at];
        for (uint32_t i = 0; i < instr->edge_count; i++) {
            schedule_node *producer = &dag->nodes[bir_edges(program, instr)[i].producer];
            dag->successors[--producer->first_successor] = at;
        }
    }
}

bool schedule_dag_build(schedule_dag *dag, bir_program *program, const cost_oracle *oracle,
                        trn_error *error) {
    dag->costs = calloc(program->instrs.count + 1, sizeof *dag->costs);
    dag->nodes = calloc(program->instrs.count + 1, sizeof *dag->nodes);
    dag->successors = malloc((program->edges.count + 1) * sizeof *dag->successors);
    if (!dag->costs || !dag->nodes || !dag->successors)
        return error_no_memory(error);
    if (!price(dag, program, oracle, error) || !balance(dag, program, oracle, error))
        return false;
    VEC_FOREACH (block, &program->blocks)
        find_heights(dag, program, block);
    list_successors(dag, program);
    return true;
}

void schedule_dag_free(schedule_dag *dag) {
    free(dag->costs);
    free(dag->nodes);
    free(dag->successors);
}
