/* Writes an instruction as a call. */
#include "emit/calls/call.h"

#include "bir/describe.h"

static emit_caller *caller_of(const bir_instr *instr) {
    switch (bir_class_of(instr)) {
    case BIR_IS_DMA:
        return emit_transfer_call;
    case BIR_IS_COLLECTIVE:
        return emit_collective_call;
    case BIR_IS_CONTROL:
        return emit_control_call;
    default:
        return emit_compute_call;
    }
}

void emit_instruction(emit_writer *w, uint32_t at) {
    const bir_program *program = w->program;
    const bir_instr *instr = &program->instrs.items[at];
    emit_call c = {.w = w,
                   .instr = instr,
                   .attrs = bir_attrs_of(program, instr),
                   .outs = bir_outs(program, instr),
                   .ins = bir_ins(program, instr)};
    const char *callee = caller_of(instr)(&c);
    if (!callee) {
        emit_fail(w, "NKI has no function for %s", bir_instr_place(program, at).text);
        return;
    }
    if (w->steps[at].is_awaited) {
        w->steps[at].name = emit_new_name(w, "step", 0, BIR_NONE);
        callee = emit_format(w, "%s = %s", w->steps[at].name, callee);
    }
    const char *awaited = "";
    for (uint32_t i = 0; i < instr->edge_count; i++)
        awaited = emit_join(w, awaited, w->steps[bir_edges(program, instr)[i].producer].name);
    emit_wrapped(w, emit_format(w, "%s(", callee), c.arguments, c.count,
                 *awaited ? emit_format(w, ").depends_on(%s)", awaited) : ")");
}
