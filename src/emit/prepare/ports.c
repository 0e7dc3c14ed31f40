/* Each port is a row of the table at the end. It keeps the values, and mends one rule of
 * docs/rules.md, mostly by passing an operand through a tile of another type. */
#include "emit/prepare/ports.h"

#include "base/numeric.h"
#include "bir/build.h"
#include "bir/expr.h"

typedef struct porter {
    loop_tree *tree;
    bir_program *program;
    loop_node *node;
    bir_attrs attrs; /* written back after the ports */
} porter;

static bir_operand *tile_input(const porter *p, int input) {
    bir_operand *operand = p->node->operands + p->node->instr.out_count + input;
    return input < p->node->instr.in_count && operand->kind == BIR_ACCESS ? operand : NULL;
}

/* A new tile before the instruction, seen in the shape of `like`. */
static bir_operand new_tile(porter *p, const bir_operand *like, bir_space space, bir_dtype dtype) {
    bir_program *program = p->program;
    const bir_pattern *pattern = bir_pattern_of(program, like);
    const bir_tensor *model = bir_tensor_of(program, like);
    uint32_t name = model->name;
    uint32_t id =
        bir_add_tile(program, "", space, dtype, (uint32_t)pattern->partitions, pattern->elements);
    program->tensors.items[id].name = name;
    bir_dim dims[BIR_MAX_RANK];
    int64_t step = 1;
    for (int d = pattern->rank; d-- > 0; step *= pattern->dims[d].count) {
        dims[d] = pattern->dims[d];
        dims[d].step = step;
    }
    bir_operand whole = bir_whole(program, id);
    bir_instr declare = {.opcode = BIR_OP_DECLARE, .out_count = 1, .source = p->node->instr.source};
    loop_move_before(loop_new_instr(p->tree, declare, &whole), p->node);
    return bir_access(program, id, 0, bir_add_pattern(program, dims, pattern->rank, NULL));
}

/* It runs where the instruction does, and is put just before it. */
static loop_node *add_step(porter *p, bir_opcode opcode, bir_alu op, const bir_operand *operands,
                           uint16_t in_count) {
    bir_attrs attrs = {.op0 = op, .keep_order = p->attrs.keep_order};
    bir_instr instr = {.opcode = opcode,
                       .out_count = 1,
                       .in_count = in_count,
                       .attrs = bir_add_attrs(p->program, &attrs),
                       .source = p->node->instr.source,
                       .predicate = p->node->instr.predicate};
    loop_node *step = loop_new_instr(p->tree, instr, operands);
    loop_move_before(step, p->node);
    return step;
}

static void pass_input(porter *p, bir_operand *input, bir_opcode opcode, bir_dtype dtype) {
    bir_operand passed = new_tile(p, input, BIR_SBUF, dtype);
    add_step(p, opcode, BIR_ALU_BYPASS, (bir_operand[]){passed, *input}, 1);
    *input = passed;
}

static void convert_input(porter *p, int input, bir_dtype dtype) {
    bir_operand *operand = tile_input(p, input);
    if (operand && operand->dtype != dtype && !bir_pattern_of(p->program, operand)->index_kind)
        pass_input(p, operand, BIR_OP_TENSOR_COPY, dtype);
}

static void convert_result(porter *p, bir_dtype dtype) {
    bir_operand *result = p->node->operands;
    if (result->dtype == dtype)
        return;
    bir_operand passed = new_tile(p, result, bir_tensor_of(p->program, result)->space, dtype);
    loop_node *copy =
        add_step(p, BIR_OP_TENSOR_COPY, BIR_ALU_BYPASS, (bir_operand[]){*result, passed}, 1);
    loop_move_before(p->node, copy);
    *result = passed;
}

static void port_matmul(porter *p) {
    if (p->attrs.is_transpose && !(p->attrs.accumulation & BIR_ACCUMULATION_ADD))
        convert_result(p, p->program->target->core > CORE_V2 ? p->node->operands[1].dtype
                                                             : BIR_FLOAT32);
}

/* Those that move bits, and convert none. */
static void port_mover(porter *p) {
    convert_input(p, 0, p->node->operands->dtype);
}

static void port_predicate(porter *p, int input, uint32_t most_bytes) {
    bir_operand *predicate = tile_input(p, input);
    uint32_t bytes = predicate ? bir_dtypes[predicate->dtype].bytes : 0;
    if (!predicate)
        return;
    if (bir_dtype_is_integer(predicate->dtype) && bytes <= most_bytes) {
        predicate->dtype = bytes == 1 ? BIR_UINT8 : bytes == 2 ? BIR_UINT16 : BIR_UINT32;
        return;
    }
    bir_operand truth = new_tile(p, predicate, BIR_SBUF, BIR_UINT8);
    add_step(p, BIR_OP_TENSOR_SCALAR_PTR, BIR_ALU_NE,
             (bir_operand[]){truth, *predicate, bir_immediate(0)}, 2);
    *predicate = truth;
}

static void port_predicated_copy(porter *p) {
    port_predicate(p, 1, sizeof(uint32_t));
}

static void port_select(porter *p) {
    port_predicate(p, 0, sizeof(uint16_t));
}

static void port_indices(porter *p) {
    convert_input(p, 1, p->node->instr.opcode == BIR_OP_GATHER ? BIR_UINT32 : BIR_UINT16);
}

static void port_copy(porter *p) {
    if (p->node->instr.engine == ENGINE_ACTIVATION && p->program->target->core == CORE_V2)
        p->node->instr.engine = ENGINE_UNASSIGNED;
}

static void port_division(porter *p, uint8_t *op, bool is_reversed, int input) {
    bir_operand *divisor = &p->node->operands[p->node->instr.out_count + input];
    if (*op != BIR_ALU_DIVIDE || is_reversed || divisor->kind == BIR_EXPRESSION)
        return;
    *op = BIR_ALU_MULTIPLY;
    if (divisor->kind == BIR_IMMEDIATE)
        *divisor = bir_immediate(1 / divisor->value);
    else
        pass_input(p, divisor, BIR_OP_RECIPROCAL, BIR_FLOAT32);
}

static void port_divisions(porter *p) {
    if (bir_dtype_is_integer(p->node->operands->dtype))
        return;
    port_division(p, &p->attrs.op0, p->attrs.reverse0, 1);
    if (p->node->instr.in_count > 2 && !p->attrs.is_tensor_tensor_scan)
        port_division(p, &p->attrs.op1, p->attrs.reverse1, 2);
}

static bool is_word(const bir_operand *operand) {
    return operand->dtype == BIR_INT32 || operand->dtype == BIR_UINT32;
}

/* A scalar is float32, but for bits and for addresses. */
static void port_scalars(porter *p) {
    const bir_attrs *attrs = &p->attrs;
    if (attrs->is_scalar_tensor_tensor || attrs->is_tensor_tensor_scan ||
        attrs->op0 >= BIR_ALU_BITWISE_AND)
        return;
    bool is_address = is_word(p->node->operands) && tile_input(p, 0) && is_word(tile_input(p, 0)) &&
                      (attrs->op0 == BIR_ALU_ADD || attrs->op0 == BIR_ALU_MULTIPLY) &&
                      (attrs->op1 == BIR_ALU_ADD || attrs->op1 == BIR_ALU_BYPASS);
    for (int input = 1; input <= 2; input++)
        if (tile_input(p, input) && !(is_address && is_word(tile_input(p, input))))
            convert_input(p, input, BIR_FLOAT32);
}

/* The scalar engine's abs and rsqrt, and the square before trn3, are activations. */
static void port_unary(porter *p) {
    bir_instr *instr = &p->node->instr;
    const bir_operand *constant = &p->node->operands[2];
    if (instr->out_count != 1 || instr->in_count != 2 || p->attrs.reduce_op)
        return;
    bool is_square = p->attrs.op0 == BIR_ALU_POW && !p->attrs.reverse0 &&
                     constant->kind == BIR_IMMEDIATE && constant->value == 2 &&
                     p->program->target->core < CORE_V4;
    bool is_function = instr->engine == ENGINE_ACTIVATION &&
                       (p->attrs.op0 == BIR_ALU_ABS || p->attrs.op0 == BIR_ALU_RSQRT);
    if (!is_square && !is_function)
        return;
    bir_func func = is_square                     ? BIR_FUNC_SQUARE
                    : p->attrs.op0 == BIR_ALU_ABS ? BIR_FUNC_ABS
                                                  : BIR_FUNC_RSQRT;
    p->attrs = (bir_attrs){.func = func, .keep_order = p->attrs.keep_order};
    instr->opcode = BIR_OP_ACTIVATION;
    instr->engine = ENGINE_UNASSIGNED;
    instr->in_count = 1;
}

/* NeuronCore-v2 takes a bias only from a tile. emit/bias.c makes those of constants. */
static void port_activation(porter *p) {
    convert_input(p, 2, BIR_FLOAT32);
    bir_operand *data = tile_input(p, 0);
    if (!data || p->node->instr.in_count < 2 || data[1].kind != BIR_EXPRESSION ||
        p->program->target->immediate_bias)
        return;
    bir_operand column = *data;
    bir_dim dims[] = {bir_pattern_of(p->program, data)->dims[0], {.step = 1, .count = 1}};
    column.pattern = bir_add_pattern(p->program, dims, COUNT_OF(dims), NULL);
    column = new_tile(p, &column, BIR_SBUF, BIR_FLOAT32);
    add_step(p, BIR_OP_MEMSET, BIR_ALU_BYPASS, (bir_operand[]){column, data[1]}, 1);
    data[1] = column;
}

static void port_transfer(porter *p) {
    const bir_operand *source = tile_input(p, 0);
    bool converts = source && source->dtype != p->node->operands->dtype;
    if ((p->attrs.dge == BIR_DGE_HARDWARE && converts) ||
        (p->attrs.dge == BIR_DGE_NONE && p->node->instr.index_count))
        p->attrs.dge = BIR_DGE_UNASSIGNED;
    if (p->attrs.dge != BIR_DGE_HARDWARE)
        p->node->instr.engine = ENGINE_UNASSIGNED;
}

/* As an operand, the peer can depend on the core. */
static void port_exchange(porter *p) {
    if (p->attrs.collective != BIR_CC_SEND_RECV || p->node->instr.in_count != 1)
        return;
    bir_operand peer = bir_immediate(p->attrs.number);
    peer.dtype = BIR_INT32;
    const bir_operand *old = p->node->operands;
    p->node->instr.in_count++;
    p->node->operands =
        SCRATCH_NEW(&p->tree->memory, bir_operand, bir_operand_count(&p->node->instr));
    memcpy(p->node->operands, old, 2 * sizeof *old);
    p->node->operands[2] = peer;
    memcpy(p->node->operands + 3, old + 2, p->node->instr.index_count * sizeof *old);
    p->attrs.number = 0;
}

/* The channels of a ring are one call, so each takes in the one before it. */
static void port_ring(porter *p) {
    loop_node *node = p->node, *before = node->previous;
    if (p->attrs.collective != BIR_CC_PERMUTE || p->attrs.number < 2 || !before ||
        node->instr.index_count || before->instr.index_count)
        return;
    bir_attrs earlier = p->attrs;
    earlier.number--;
    if (before->instr.opcode != node->instr.opcode ||
        before->instr.predicate != node->instr.predicate ||
        before->instr.attrs != bir_add_attrs(p->program, &earlier))
        return;
    size_t outs = before->instr.out_count, ins = before->instr.in_count, own = node->instr.in_count;
    bir_operand *all = SCRATCH_NEW(&p->tree->memory, bir_operand, outs + 1 + ins + own);
    memcpy(all, before->operands, outs * sizeof *all);
    all[outs] = node->operands[0];
    memcpy(all + outs + 1, before->operands + outs, ins * sizeof *all);
    memcpy(all + outs + 1 + ins, node->operands + 1, own * sizeof *all);
    node->operands = all;
    node->instr.out_count += outs;
    node->instr.in_count += ins;
    loop_remove(before);
}

static const struct {
    bir_opcode opcode;
    void (*apply)(porter *p);
} ports[] = {
    {BIR_OP_MATMULT, port_matmul},
    {BIR_OP_STREAM_TRANSPOSE, port_mover},
    {BIR_OP_STREAM_SHUFFLE, port_mover},
    {BIR_OP_DROPOUT, port_mover},
    {BIR_OP_COPY_PREDICATED, port_mover},
    {BIR_OP_COPY_PREDICATED, port_predicated_copy},
    {BIR_OP_SELECT, port_select},
    {BIR_OP_GATHER, port_mover},
    {BIR_OP_GATHER, port_indices},
    {BIR_OP_INDIRECT_COPY, port_mover},
    {BIR_OP_INDIRECT_COPY, port_indices},
    {BIR_OP_TENSOR_COPY, port_copy},
    {BIR_OP_TENSOR_TENSOR, port_divisions},
    {BIR_OP_TENSOR_SCALAR_PTR, port_divisions},
    {BIR_OP_TENSOR_SCALAR_PTR, port_scalars},
    {BIR_OP_TENSOR_SCALAR_PTR, port_unary},
    {BIR_OP_ACTIVATION, port_activation},
    {BIR_OP_LOAD, port_transfer},
    {BIR_OP_SAVE, port_transfer},
    {BIR_OP_DMA_COPY, port_transfer},
    {BIR_OP_COLLECTIVE_COMPUTE, port_exchange},
    {BIR_OP_COLLECTIVE_COMPUTE, port_ring},
};

void emit_port_instructions(loop_tree *tree) {
    LOOP_FOREACH_INSIDE (node, &tree->root) {
        if (node->instr.out_count == 0)
            continue;
        porter p = {tree, tree->program, node, *bir_attrs_of(tree->program, &node->instr)};
        for (size_t i = 0; i < COUNT_OF(ports); i++)
            if (ports[i].opcode == node->instr.opcode)
                ports[i].apply(&p);
        node->instr.attrs = bir_add_attrs(tree->program, &p.attrs);
    }
}
