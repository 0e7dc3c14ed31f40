/* Collectives. The graph is the program that every rank runs. */
#include "graph/hlo/step.h"

#include <inttypes.h>
#include <string.h>

/* [what comes before `dimension`, block, the rest], or with the block in front. */
static graph_shape in_blocks(const graph_shape *shape, int64_t dimension, int64_t blocks,
                             bool block_first) {
    int64_t before = 1;
    for (int i = 0; i < dimension; i++)
        before *= shape->dims[i];
    int64_t rest = graph_shape_elements(shape) / before / blocks;
    return block_first ? (graph_shape){shape->type, 3, {blocks, before, rest}}
                       : (graph_shape){shape->type, 3, {before, blocks, rest}};
}

/* A group of one has nothing to exchange. The chips split and join only along the first dimension,
 * so the ranks' blocks are moved there and back. */
static graph_id exchange(hlo_step *step, graph_node node, graph_id x, int64_t dimension) {
    graph_build *b = step->b;
    int64_t ranks = node.collective.group_size;
    if (ranks == 1)
        return x;
    node.operands = &x;
    node.operand_count = 1;
    if (dimension == 0)
        return graph_add(b, node);
    graph_shape result = node.shape;
    ranks = ranks ? ranks : result.dims[dimension];
    graph_shape given = in_blocks(graph_shape_of(b, x), dimension,
                                  node.opcode == GRAPH_ALL_GATHER ? 1 : ranks, false);
    x = graph_build_move_dimension(b, graph_build_reshape(b, x, &given), 1, 0);
    node.shape =
        in_blocks(&result, dimension, node.opcode == GRAPH_REDUCE_SCATTER ? 1 : ranks, true);
    return graph_build_reshape(b, graph_build_move_dimension(b, graph_add(b, node), 0, 1), &result);
}

static graph_collective everyone(hlo_step *step) {
    int64_t devices = step->module->devices;
    int64_t *ranks = GRAPH_NEW(step->b->context, int64_t, (size_t)devices + 1);
    for (int64_t rank = 0; rank <= devices; rank++)
        ranks[rank] = rank < devices ? rank : -1;
    return (graph_collective){devices, ranks, (size_t)devices + 1};
}

/* A partitioned program's one replica, {{0}}, stands for all its partitions. */
static bool names_everyone(const hlo_step *step, const hlo_attribute *ranks) {
    return step->module->devices > 1 &&
           (!ranks || ranks->count == 0 || (ranks->count == 2 && ranks->values[0] == 0));
}

/* Of a permute's pairs, only the targets must differ. */
static void check_groups(hlo_step *step, const hlo_attribute *ranks, size_t size, bool are_pairs) {
    graph_build *b = step->b;
    GRAPH_REQUIRE(b, ranks->count % (size + 1) == 0 && (!are_pairs || size == 2),
                  are_pairs ? "a pair needs a source and a target" : "the groups differ in size");
    bool *is_named = GRAPH_NEW(b->context, bool, (size_t)step->module->devices);
    for (size_t i = 0; i < ranks->count; i++) {
        int64_t rank = ranks->values[i];
        GRAPH_REQUIRE(b, (rank < 0) == (i % (size + 1) == size), "the groups differ in size");
        if (rank < 0 || (are_pairs && i % (size + 1) == 0))
            continue;
        GRAPH_REQUIRE(b, !is_named[rank], "rank %" PRId64 " is named twice", rank);
        is_named[rank] = true;
    }
}

static graph_node collective(hlo_step *step, graph_opcode opcode, graph_id x) {
    graph_node node = {.opcode = opcode, .shape = *graph_shape_of(step->b, x)};
    const hlo_attribute *ranks = hlo_find(step->instruction, "ranks");
    if (opcode != GRAPH_COLLECTIVE_PERMUTE && names_everyone(step, ranks))
        node.collective = everyone(step);
    if (!ranks || ranks->count == 0 || node.collective.ranks)
        return node;
    node.collective = (graph_collective){.ranks = ranks->values, .rank_count = ranks->count};
    int64_t first = 0;
    while ((size_t)first < ranks->count && ranks->values[first] >= 0)
        first++;
    GRAPH_REQUIRE(step->b, first > 0 && ranks->values[ranks->count - 1] < 0,
                  "a group has no ranks");
    check_groups(step, ranks, (size_t)first, opcode == GRAPH_COLLECTIVE_PERMUTE);
    node.collective.group_size = opcode == GRAPH_COLLECTIVE_PERMUTE ? 0 : first;
    return node;
}

static void set_group_size(hlo_step *step, graph_node *node, int64_t size) {
    GRAPH_REQUIRE(step->b, !node->collective.rank_count || node->collective.group_size == size,
                  "the shapes need groups of %" PRId64 " ranks, not %" PRId64, size,
                  node->collective.group_size);
    node->collective.group_size = size;
}

/* All-gather and reduce-scatter: the shapes tell how large the group is. */
static graph_id resize(hlo_step *step, graph_node node, graph_id x, uint32_t index,
                       int64_t dimension) {
    const graph_shape *declared = hlo_declared(step, index);
    graph_check_dimension(step->b, dimension, &node.shape);
    graph_check_dimension(step->b, dimension, declared);
    int64_t from = node.shape.dims[dimension], to = declared->dims[dimension];
    int64_t whole = node.opcode == GRAPH_ALL_GATHER ? to : from;
    int64_t part = node.opcode == GRAPH_ALL_GATHER ? from : to;
    GRAPH_REQUIRE(step->b, whole % part == 0, "%" PRId64 " does not split into parts of %" PRId64,
                  whole, part);
    set_group_size(step, &node, whole / part);
    node.shape.dims[dimension] = to;
    return exchange(step, node, x, dimension);
}

/* torch-xla chains collectives with an extra scalar operand, which just passes through. */
static hlo_value each_operand(hlo_step *step, graph_opcode opcode) {
    hlo_value *results = GRAPH_NEW(step->b->context, hlo_value, step->count);
    graph_opcode combiner = GRAPH_PARAMETER;
    if (opcode != GRAPH_ALL_GATHER)
        combiner =
            hlo_combiner(step, 0, graph_shape_of(step->b, hlo_operand(step, 0))->type, false);
    for (uint32_t i = 0; i < step->count; i++) {
        results[i] = step->operands[i];
        if (results[i].kind == HLO_NO_VALUE)
            continue;
        graph_id x = hlo_operand(step, i);
        graph_node node = collective(step, opcode, x);
        node.combiner = combiner;
        if (opcode == GRAPH_ALL_REDUCE)
            results[i].id = exchange(step, node, x, 0);
        else if (node.shape.rank > 0)
            results[i].id = resize(step, node, x, i, hlo_integer(step, "dimensions", 0));
    }
    return hlo_results(step, results, step->count);
}

static hlo_value all_reduce(hlo_step *step) {
    return each_operand(step, GRAPH_ALL_REDUCE);
}

static hlo_value all_gather(hlo_step *step) {
    return each_operand(step, GRAPH_ALL_GATHER);
}

static hlo_value reduce_scatter(hlo_step *step) {
    return each_operand(step, GRAPH_REDUCE_SCATTER);
}

/* An asynchronous start gives (operands, results, ...), and its done takes the results out. */
static hlo_value all_gather_start(hlo_step *step) {
    hlo_instruction plain = *step->instruction;
    GRAPH_REQUIRE(step->b, plain.shape.count == 2, "the result must be a pair");
    plain.shape = plain.shape.elements[1];
    hlo_step inner = *step;
    inner.instruction = &plain;
    hlo_value pair[] = {hlo_results(&inner, step->operands, step->count), all_gather(&inner)};
    return hlo_tuple(step, pair, 2);
}

static graph_id permute(hlo_step *step) {
    graph_id x = hlo_operand(step, 0);
    return exchange(step, collective(step, GRAPH_COLLECTIVE_PERMUTE, x), x, 0);
}

static hlo_value permute_start(hlo_step *step) {
    hlo_value word = hlo_array(graph_build_splat(step->b, &(graph_shape){.type = GRAPH_U32}, 0));
    hlo_value parts[] = {step->operands[0], hlo_array(permute(step)), word, word};
    return hlo_tuple(step, parts, step->instruction->shape.count == 4 ? 4 : 2);
}

static hlo_value done(hlo_step *step) {
    GRAPH_REQUIRE(step->b, step->operands[0].count >= 2,
                  "the operand must be a collective's start");
    return step->operands[0].elements[1];
}

static graph_id swap_blocks(hlo_step *step, graph_id x, int64_t dimension, int64_t group_size) {
    graph_node node = collective(step, GRAPH_ALL_TO_ALL, x);
    graph_check_dimension(step->b, dimension, &node.shape);
    GRAPH_REQUIRE(step->b, group_size <= 0 || node.shape.dims[dimension] % group_size == 0,
                  "%s does not split among %" PRId64 " ranks", graph_describe(step->b, x),
                  group_size);
    set_group_size(step, &node, group_size);
    return exchange(step, node, x, dimension);
}

/* One operand for each rank: they are stacked, exchanged and taken apart again. */
static hlo_value all_to_all_of_pieces(hlo_step *step) {
    graph_build *b = step->b;
    graph_shape piece = *graph_shape_of(b, hlo_operand(step, 0));
    graph_shape row = {piece.type, 2, {1, graph_shape_elements(&piece)}};
    graph_id *rows = GRAPH_NEW(b->context, graph_id, step->count);
    for (uint32_t i = 0; i < step->count; i++)
        rows[i] = graph_build_reshape(b, hlo_operand(step, i), &row);
    graph_id all =
        swap_blocks(step, graph_build_concatenate(b, rows, step->count, 0), 0, step->count);
    hlo_value *results = GRAPH_NEW(b->context, hlo_value, step->count);
    for (uint32_t i = 0; i < step->count; i++) {
        graph_slice one = {{2, {i, 0}}, {2, {i + 1, row.dims[1]}}, {2, {1, 1}}};
        results[i] = hlo_array(graph_build_reshape(b, graph_build_slice(b, all, &one), &piece));
    }
    return hlo_tuple(step, results, step->count);
}

/* StableHLO may join the blocks along another dimension than it split them. */
static hlo_value all_to_all(hlo_step *step) {
    graph_build *b = step->b;
    if (step->instruction->shape.kind == HLO_TUPLE)
        return all_to_all_of_pieces(step);
    int split = (int)hlo_integer(step, "dimensions", 0);
    int join = (int)hlo_integer(step, "concat_dimension", split);
    int64_t group_size =
        collective(step, GRAPH_ALL_TO_ALL, hlo_operand(step, 0)).collective.group_size;
    graph_id x = swap_blocks(step, hlo_operand(step, 0), split, group_size);
    if (join == split)
        return hlo_array(x);
    const graph_shape *shape = graph_shape_of(b, x);
    graph_check_dimension(b, join, shape);
    GRAPH_REQUIRE(b, group_size > 0, "the replica groups are missing");
    graph_shape blocks = {.type = shape->type};
    for (int i = 0; i < shape->rank; i++) {
        if (i == split)
            graph_shape_append(b, &blocks, group_size);
        graph_shape_append(b, &blocks, shape->dims[i] / (i == split ? group_size : 1));
    }
    x = graph_build_move_dimension(b, graph_build_reshape(b, x, &blocks), split, join);
    return hlo_as_declared(step, x, 0);
}

/* torch-neuronx's: the product of the ranks' matrices, stacked, with a second matrix. */
graph_id hlo_collective_matmul(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_operand(step, 0);
    x = resize(step, collective(step, GRAPH_ALL_GATHER, x), x, 0, 0);
    const char *config = hlo_text(step, "backend_config", "");
    graph_dot dot = {.lhs_contracting = {1, {1}},
                     .rhs_contracting = {1, {strstr(config, "rhs_contracting_dim=1") != NULL}}};
    return graph_build_dot(b, x, hlo_operand(step, 1), &dot, hlo_declared(step, 0)->type);
}

/* NKI has a rank's number only as an offset of addresses. But if every rank scatters 0, 1, 2, ...,
 * each gets its own. */
static graph_id own_rank(hlo_step *step, bool is_always_zero) {
    graph_build *b = step->b;
    const graph_shape *declared = hlo_declared(step, 0);
    if (is_always_zero || step->module->devices == 1)
        return graph_build_splat(b, declared, 0);
    graph_id numbers =
        graph_build_iota(b, &(graph_shape){GRAPH_F32, 1, {step->module->devices}}, 0);
    graph_node scatter = {GRAPH_REDUCE_SCATTER, .shape = {GRAPH_F32, 1, {1}},
                          .combiner = GRAPH_MAXIMUM, .collective = everyone(step)};
    return hlo_as_declared(step, exchange(step, scatter, numbers, 0), 0).id;
}

static graph_id partition_id(hlo_step *step) {
    return own_rank(step, step->module->replica_count > 1);
}

static graph_id replica_id(hlo_step *step) {
    return own_rank(step, step->module->partition_count > 1);
}

const hlo_rule hlo_collective_rules[] = {
    {"all-reduce", -1, .value = all_reduce},
    {"all-reduce-start", -1, .value = all_reduce},
    {"all-reduce-done", 1, .value = hlo_pass_through},
    {"all-gather", -1, .value = all_gather},
    {"all-gather-start", -1, .value = all_gather_start},
    {"all-gather-done", 1, .value = done},
    {"reduce-scatter", -1, .value = reduce_scatter},
    {"all-to-all", -1, .value = all_to_all},
    {"collective-permute", 1, .array = permute},
    {"collective-permute-start", 1, .value = permute_start},
    {"collective-permute-done", 1, .value = done},
    {"partition-id", 0, .array = partition_id},
    {"replica-id", 0, .array = replica_id},
    {0},
};
