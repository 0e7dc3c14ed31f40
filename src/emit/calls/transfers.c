/* The calls that move data: DMAs, exchanges between cores, and collectives. */
#include "emit/calls/call.h"

#include "emit/calls/groups.h"

static void operand_list(emit_call *c, const char *keyword, const bir_operand *operands,
                         int count) {
    const char *list = "";
    for (int i = 0; i < count; i++)
        list = emit_join(c->w, list, emit_operand(c->w, c->instr, &operands[i]));
    call_argument(c, keyword, emit_format(c->w, "[%s]", list));
}

/* A list for each channel, of the operand that lies `stride` after the last one's. */
static void by_channel(emit_call *c, const char *keyword, const bir_operand *first, int stride) {
    const char *list = "";
    for (int channel = 0; channel < c->instr->out_count; channel++, first += stride)
        list =
            emit_join(c->w, list, emit_format(c->w, "[%s]", emit_operand(c->w, c->instr, first)));
    call_argument(c, keyword, emit_format(c->w, "[%s]", list));
}

const char *emit_transfer_call(emit_call *c) {
    static const char *const modes[BIR_DGE_COUNT] = {[BIR_DGE_NONE] = "nisa.dge_mode.none",
                                                     [BIR_DGE_SOFTWARE] = "nisa.dge_mode.swdge",
                                                     [BIR_DGE_HARDWARE] = "nisa.dge_mode.hwdge"};
    static const char *const names[BIR_DMA_COUNT] = {[BIR_DMA_COPY] = "nisa.dma_copy",
                                                     [BIR_DMA_TRANSPOSE] = "nisa.dma_transpose",
                                                     [BIR_DMA_CCE] = "nisa.dma_compute"};
    bir_dma_mode mode = c->attrs->dma_mode;
    call_result(c, "dst", 0);
    if (mode == BIR_DMA_CCE) {
        operand_list(c, "srcs", c->ins, c->instr->in_count);
        call_alu(c, "reduce_op", c->attrs->op0);
    } else {
        CALL_INPUTS(c, "src");
        if (modes[c->attrs->dge])
            call_argument(c, "dge_mode", modes[c->attrs->dge]);
    }
    if (c->attrs->skip_out_of_bounds)
        call_argument(c, "oob_mode", "nisa.oob_mode.skip");
    if (mode == BIR_DMA_COPY)
        call_engine(c);
    return names[mode];
}

static const char *exchange(emit_call *c) {
    call_operand(c, "src", c->ins);
    call_result(c, "dst", 0);
    call_whole(c, "send_to_rank", &c->ins[1]);
    call_whole(c, "recv_from_rank", &c->ins[1]);
    call_integer(c, "pipe_id", 0);
    return "nisa.sendrecv";
}

static const char *round_a_ring(emit_call *c, const char *group) {
    uint32_t channels = c->instr->out_count;
    bool reduces = c->instr->in_count > channels;
    by_channel(c, reduces ? "srcs0_by_channel" : "srcs_by_channel", c->ins, 1 + reduces);
    if (reduces)
        by_channel(c, "srcs1_by_channel", c->ins + 1, 2);
    by_channel(c, "dsts_by_channel", c->outs, 1);
    call_argument(c, "replica_group", group);
    if (reduces)
        call_alu(c, "op", c->attrs->op0);
    const char *ids = "";
    for (uint32_t id = c->attrs->number - channels; id < c->attrs->number; id++)
        ids = emit_join(c->w, ids, emit_format(c->w, "%u", id));
    call_argument(c, "channel_ids", emit_format(c->w, "[%s]", ids));
    return reduces ? "ncc.collective_permute_implicit_reduce" : "ncc.collective_permute_implicit";
}

const char *emit_collective_call(emit_call *c) {
    static const char *const names[BIR_CC_COUNT] = {[BIR_CC_ALL_REDUCE] = "ncc.all_reduce",
                                                    [BIR_CC_REDUCE_SCATTER] = "ncc.reduce_scatter",
                                                    [BIR_CC_ALL_GATHER] = "ncc.all_gather",
                                                    [BIR_CC_ALL_TO_ALL] = "ncc.all_to_all",
                                                    [BIR_CC_PERMUTE] = "ncc.collective_permute"};
    bir_collective kind = c->attrs->collective;
    if (kind == BIR_CC_SEND_RECV)
        return exchange(c);
    size_t count;
    const int64_t *ranks = bir_list(c->w->program, c->attrs->list, &count);
    if (kind == BIR_CC_PERMUTE && c->attrs->number)
        return round_a_ring(c, emit_replica_group(c->w, ranks, count));
    operand_list(c, "srcs", c->ins, 1);
    operand_list(c, "dsts", c->outs, 1);
    if (kind == BIR_CC_PERMUTE)
        call_argument(c, "source_target_pairs", emit_rank_pairs(c->w, ranks, count));
    else
        call_argument(c, "replica_group", emit_replica_group(c->w, ranks, count));
    if (kind != BIR_CC_ALL_REDUCE && kind != BIR_CC_PERMUTE)
        call_integer(c, "collective_dim", c->attrs->number);
    if (kind == BIR_CC_ALL_REDUCE || kind == BIR_CC_REDUCE_SCATTER)
        call_alu(c, "op", c->attrs->op0);
    return c->instr->in_count == 1 ? names[kind] : NULL; /* the trace lacks the sizes of a `_v` */
}
