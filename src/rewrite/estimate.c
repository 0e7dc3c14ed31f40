/* An iteration takes as long as its busiest resource works, plus a share of the time for which its
 * statements wait for one another. The share shrinks as there is room for more iterations' tiles.
 */
#include "rewrite/estimate.h"

#include "bir/region.h"
#include "loop/kinds.h"
#include "loop/substitute.h"

#include <math.h>

/* What takes time: the engines by their codes, and these. */
enum { EITHER_ENGINE = ENGINE_COUNT, EITHER_ON_SCALAR, DESCRIPTORS, SECOND_DESCRIPTORS, RESOURCES };

enum { SBUF, PSUM, MEMORIES };

/* The share of the waiting that shows is 1 / (this, plus that for each spare set of buffers). */
#define HIDING_ALONE 2.0
#define HIDING_PER_SET 16.0
#define MOST_SETS 16.0

typedef struct load {
    double busy[RESOURCES];
    double latency_ns, instructions;
} load;

/* In bytes of a partition. */
typedef struct room {
    double live[MEMORIES]; /* the most at once */
    double held[MEMORIES]; /* with a buffer for each place that declares a tile */
} room;

typedef struct estimator {
    loop_tree *tree;
    const cost_oracle *oracle;
    double capacity[MEMORIES];
    const loop_node **last_use; /* by tensor: the last statement of its Declare's body */
    const loop_node **home;
    double overflow;
} estimator;

static double busiest(const load *work) {
    const double *busy = work->busy;
    double most = fmax(busy[ENGINE_DVE], busy[ENGINE_ACTIVATION]);
    if (busy[EITHER_ENGINE] > 0) {
        double share = (busy[ENGINE_ACTIVATION] + busy[EITHER_ON_SCALAR] - busy[ENGINE_DVE]) /
                       (busy[EITHER_ENGINE] + busy[EITHER_ON_SCALAR]);
        share = fmin(fmax(share, 0), 1);
        most = fmax(busy[ENGINE_DVE] + share * busy[EITHER_ENGINE],
                    busy[ENGINE_ACTIVATION] + (1 - share) * busy[EITHER_ON_SCALAR]);
    }
    for (int resource = 0; resource < RESOURCES; resource++) {
        if (resource != EITHER_ENGINE && resource != EITHER_ON_SCALAR)
            most = fmax(most, busy[resource]);
    }
    return most;
}

static void add_load(load *sum, const load *part, double times) {
    for (int resource = 0; resource < RESOURCES; resource++)
        sum->busy[resource] += times * part->busy[resource];
    sum->latency_ns += times * part->latency_ns;
    sum->instructions += times * part->instructions;
}

/* How often the node's predicate holds, and how full its edge tiles are on average. */
static double share_of(const estimator *e, const loop_node *node) {
    double share = 1;
    if (node->instr.predicate) {
        const linear *condition = loop_value(e->tree, node->parent, node->instr.predicate);
        double spacing = (double)MAX(condition->multiple, 1);
        share = ((double)condition->high + spacing) /
                ((double)condition->high - (double)condition->low + spacing);
    }
    const bir_pattern *pattern =
        node->instr.out_count ? bir_pattern_of(e->tree->program, node->operands) : NULL;
    for (int d = 1; pattern && d < pattern->rank; d++) {
        const bir_dim *dim = &pattern->dims[d];
        const linear *count = dim->count_expr ? loop_value(e->tree, node, dim->count_expr) : NULL;
        if (count)
            share *= fmin(fmax(count->mean, 1) / (double)dim->count, 1);
    }
    return fmin(fmax(share, 0), 1);
}

/* As the backend's scheduler sees it. */
static bool suits_either_engine(const estimator *e, const loop_node *node) {
    const bir_attrs *attrs = loop_attrs(e->tree, node);
    if (node->instr.engine != ENGINE_UNASSIGNED || !node->instr.out_count ||
        !loop_is_float(node->operands))
        return false;
    return node->instr.opcode == BIR_OP_TENSOR_COPY ||
           (loop_is_tensor_scalar(e->tree, node) &&
            (attrs->op1 ? attrs->op0 == BIR_ALU_MULTIPLY && attrs->op1 == BIR_ALU_ADD
                        : attrs->op0 == BIR_ALU_MULTIPLY || attrs->op0 == BIR_ALU_ADD));
}

static cost_record price(const estimator *e, const loop_node *node, engine unit) {
    bir_instr instr = node->instr;
    cost_record cost;
    instr.engine = unit;
    if (!cost_of_variant(e->oracle, e->tree->program, instr, node->operands, &cost, NULL))
        cost = (cost_record){.latency_ns = UINT32_MAX, .issue_ns = UINT32_MAX};
    return cost;
}

static engine likely_engine(const loop_node *node) {
    static const engine preferred[] = {ENGINE_DVE, ENGINE_ACTIVATION, ENGINE_PE, ENGINE_POOL};
    if (node->instr.engine || bir_class_of(&node->instr) > BIR_IS_MATMUL)
        return bir_class_of(&node->instr) == BIR_IS_DMA && !node->instr.engine ? ENGINE_DMA
                                                                               : node->instr.engine;
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        if (bir_opcodes[node->instr.opcode].engines >> preferred[i] & 1)
            return preferred[i];
    }
    return ENGINE_SP;
}

/* Transfers of narrow tiles overlap if they lie in different partitions, and so engines. */
static double wire_share(const estimator *e, const loop_node *node, const cost_record *cost) {
    LOOP_FOREACH_OPERAND (operand, node) {
        if (bir_is_in(e->tree->program, operand, BIR_SBUF))
            return fmax((double)bir_pattern_of(e->tree->program, operand)->partitions /
                            bir_tensor_of(e->tree->program, operand)->partitions,
                        (double)__builtin_popcount(cost->dma_engines) / TARGET_DMA_ENGINES);
    }
    return 1;
}

/* `table` is the activation table that was last loaded. */
static load load_of_instruction(const estimator *e, const loop_node *node, uint32_t *table) {
    cost_record cost = price(e, node, likely_engine(node));
    load work = {.latency_ns = (double)cost.latency_ns + cost.descriptor_ns, .instructions = 1};
    if (cost.issue_ns == UINT32_MAX) {
        work.latency_ns = INFINITY;
    } else if (suits_either_engine(e, node)) {
        work.busy[EITHER_ENGINE] = cost.issue_ns;
        work.busy[EITHER_ON_SCALAR] = price(e, node, ENGINE_ACTIVATION).issue_ns;
    } else {
        work.busy[MIN(cost.timeline, ENGINE_ALL)] =
            cost.issue_ns * (cost.timeline == ENGINE_DMA ? wire_share(e, node, &cost) : 1);
    }
    if (cost.descriptor_unit)
        work.busy[cost.descriptor_unit == COST_DESCRIPTORS_POOL    ? ENGINE_POOL
                  : cost.descriptor_unit == COST_DESCRIPTORS_QUEUE ? DESCRIPTORS
                                                                   : SECOND_DESCRIPTORS] +=
            cost.descriptor_ns;
    if (cost.timeline == ENGINE_ACTIVATION && cost.setup_key) {
        work.busy[ENGINE_ACTIVATION] += *table && *table != cost.setup_key ? cost.setup_ns : 0;
        *table = cost.setup_key;
    }
    return work;
}

static int memory_of(const estimator *e, const loop_node *declaration, double *bytes) {
    const bir_tensor *tile = bir_tensor_of(e->tree->program, declaration->operands);
    int64_t size = (int64_t)tile->partition_bytes;
    *bytes = tile->space == BIR_PSUM   ? (double)round_up(size, TARGET_PSUM_BANK_BYTES)
             : tile->space == BIR_SBUF ? (double)size
                                       : 0;
    *bytes *= MAX(tile->blocks, 1);
    return tile->space == BIR_PSUM ? PSUM : SBUF;
}

/* Of the tiles of the statement's own body. */
static room room_beside(const estimator *e, const loop_node *statement) {
    room own = {0};
    for (const loop_node *node = statement->previous; node; node = node->previous) {
        const loop_node *last =
            loop_is_declaration(node) ? e->last_use[node->operands->tensor] : NULL;
        if (!last)
            continue;
        double bytes;
        int memory = memory_of(e, node, &bytes);
        own.live[memory] += last->mark >= statement->mark ? bytes : 0;
    }
    return own;
}

static load load_of_loop(estimator *e, const loop_node *loop, room outside, room *needed,
                         uint32_t *table);

/* `outside` is what the bodies around it hold meanwhile. */
static load load_of_statement(estimator *e, const loop_node *node, room outside, room *needed,
                              uint32_t *table) {
    room beside = room_beside(e, node);
    for (int m = 0; m < MEMORIES; m++)
        outside.live[m] += beside.live[m];
    *needed = (room){0};
    load once = loop_is_body(node) ? load_of_loop(e, node, outside, needed, table)
                                   : load_of_instruction(e, node, table);
    for (int m = 0; m < MEMORIES; m++)
        needed->live[m] += beside.live[m];
    load work = {0};
    add_load(&work, &once, share_of(e, node));
    return work;
}

static double sets_of_buffers(const estimator *e, const room *outside, const room *own,
                              const room *inside) {
    double sets = MOST_SETS;
    for (int m = 0; m < MEMORIES; m++) {
        /* The backend gives the innermost tiles their second buffers first. */
        double inner = m == SBUF ? 2 * inside->held[m] : inside->live[m];
        if (own->held[m] > 0)
            sets = fmin(sets, (e->capacity[m] - outside->live[m] - inner) / own->held[m]);
    }
    return fmax(sets, 1);
}

static load load_of_loop(estimator *e, const loop_node *loop, room outside, room *needed,
                         uint32_t *table) {
    load body = {0};
    room own = {0}, inside = {0};
    uint32_t last_table = 0;
    for (const loop_node *node = loop->first; node; node = node->next) {
        if (loop_is_declaration(node)) {
            double bytes;
            int memory = memory_of(e, node, &bytes);
            own.held[memory] += bytes;
            continue;
        }
        room part;
        load work = load_of_statement(e, node, outside, &part, &last_table);
        add_load(&body, &work, 1);
        room beside = room_beside(e, node);
        for (int m = 0; m < MEMORIES; m++) {
            needed->live[m] = fmax(needed->live[m], part.live[m]);
            inside.live[m] = fmax(inside.live[m], part.live[m] - beside.live[m]);
            inside.held[m] = fmax(inside.held[m], part.held[m]);
        }
    }
    *table = last_table ? last_table : *table;
    for (int m = 0; m < MEMORIES; m++)
        needed->held[m] = own.held[m] + inside.held[m];
    double sets = sets_of_buffers(e, &outside, &own, &inside);
    double trips = fmax(loop_trip_value(e->tree, loop)->mean, 1), work_ns = busiest(&body);
    double waiting_ns = fmax(body.latency_ns - work_ns, 0);
    load all = {0};
    add_load(&all, &body, trips);
    all.latency_ns = trips * work_ns + waiting_ns +
                     (trips - 1) * waiting_ns / (HIDING_ALONE + HIDING_PER_SET * (sets - 1));
    return all;
}

/* Spills are slow, and more so the more there are. */
static double spill_factor(double overflow) {
    return overflow <= 1 ? 1 : 1.2 + 2 * (1 - 1 / overflow) + 0.3 * log2(overflow);
}

static double time_of_function(estimator *e, const loop_node *function, double *instructions) {
    load all = {0};
    uint32_t table = 0;
    for (const loop_node *node = function->first; node; node = node->next) {
        if (loop_is_declaration(node))
            continue;
        room needed;
        load work = load_of_statement(e, node, (room){0}, &needed, &table);
        double overflow =
            fmax(needed.live[SBUF] / e->capacity[SBUF], needed.live[PSUM] / e->capacity[PSUM]);
        e->overflow = fmax(e->overflow, overflow);
        *instructions += work.instructions;
        add_load(&all, &work, spill_factor(overflow));
    }
    return busiest(&all) + fmax(all.latency_ns - busiest(&all), 0) * 3 / 4;
}

/* Numbers the statements of each body too, in their marks. */
static void find_last_uses(const estimator *e) {
    LOOP_FOREACH_INSIDE (node, &e->tree->root) {
        node->mark = node->previous ? node->previous->mark + 1 : 0;
        LOOP_FOREACH_OPERAND (operand, node) {
            if (loop_is_declaration(node))
                e->home[operand->tensor] = node->parent;
            else if (operand->kind == BIR_ACCESS && e->home[operand->tensor])
                e->last_use[operand->tensor] = loop_statement_in(e->home[operand->tensor], node);
        }
    }
}

rewrite_estimate rewrite_estimate_of(loop_tree *tree, const cost_oracle *oracle) {
    size_t tensors = tree->program->tensors.count;
    estimator e = {
        tree,
        oracle,
        {bir_tile_capacity(oracle->target, BIR_SBUF), bir_tile_capacity(oracle->target, BIR_PSUM)},
        SCRATCH_NEW(&tree->memory, const loop_node *, tensors),
        SCRATCH_NEW(&tree->memory, const loop_node *, tensors),
        1};
    find_last_uses(&e);
    rewrite_estimate found = {0};
    for (const loop_node *function = tree->root.first; function; function = function->next) {
        double ns = time_of_function(&e, function, &found.instructions);
        found.ns = isfinite(ns) ? fmax(found.ns, ns) : INFINITY;
    }
    found.overflow = e.overflow;
    return found;
}
