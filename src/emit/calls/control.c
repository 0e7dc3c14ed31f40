/* The calls on registers, barriers and printing. */
#include "emit/calls/call.h"

#include "bir/ranks.h"
#include "emit/calls/groups.h"

static const char *assigned(emit_call *c, const char *value) {
    return emit_format(c->w, "%s = %s", emit_operand(c->w, c->instr, c->outs), value);
}

static const char *register_move(emit_call *c) {
    if (c->attrs->number == BIR_RANK_OWN)
        return assigned(c, "ncc.rank_id");
    size_t count;
    const int64_t *list = bir_list(c->w->program, c->attrs->list, &count);
    if (c->attrs->number == BIR_RANK_IN_RING && count > 2) {
        call_integer(c, "iteration_id", list[0]);
        call_argument(c, "replica_group", emit_replica_group(c->w, list + 2, count - 2));
        call_integer(c, "channel_id", list[1]);
        return assigned(c, "ncc.collective_permute_implicit_current_processing_rank_id");
    }
    call_result(c, "dst", 0);
    call_whole(c, "src", c->ins);
    return "nisa.register_move";
}

/* NKI has operators for these, and no function. */
static const char *comparison(emit_call *c) {
    static const char *const signs[BIR_ALU_COUNT] = {
        [BIR_ALU_LT] = "<", [BIR_ALU_LE] = "<=", [BIR_ALU_GT] = ">", [BIR_ALU_GE] = ">="};
    const char *sign = signs[c->attrs->op0];
    bir_operand other = c->ins[1];
    if (other.kind == BIR_IMMEDIATE && other.value == (int32_t)other.value)
        other.dtype = BIR_INT32;
    c->arguments[c->count++] = emit_format(c->w, "%s %s %s", emit_operand(c->w, c->instr, c->ins),
                                           sign ? sign : "", emit_operand(c->w, c->instr, &other));
    return sign ? assigned(c, "") : NULL;
}

const char *emit_control_call(emit_call *c) {
    switch (c->instr->opcode) {
    case BIR_OP_REGISTER_MOVE:
        return register_move(c);
    case BIR_OP_REGISTER_ALU:
        return comparison(c);
    case BIR_OP_TENSOR_LOAD:
    case BIR_OP_TENSOR_SAVE:
        call_result(c, "dst", 0);
        CALL_INPUTS(c, "src");
        return c->instr->opcode == BIR_OP_TENSOR_LOAD ? "nisa.register_load"
                                                      : "nisa.register_store";
    case BIR_OP_CORE_BARRIER:
        CALL_INPUTS(c, "data");
        call_argument(c, "cores", "(0, 1)");
        if (c->instr->engine != ENGINE_POOL)
            call_engine(c);
        return c->instr->in_count ? "nisa.core_barrier" : NULL;
    case BIR_OP_DEVICE_PRINT:
        if (c->instr->in_count == 0 || c->ins->kind != BIR_ACCESS)
            return NULL;
        call_argument(c, "print_prefix",
                      emit_format(c->w, "\"%s\"", c->w->tensors[c->ins->tensor].name));
        CALL_INPUTS(c, "tensor");
        return "nl.device_print";
    default:
        return NULL;
    }
}
