#include "lift/execute.h"

#include "lift/algebra.h"
#include "lift/meanings.h"

static bool can_be_cut(const lift_step *s, int group) {
    const bir_attrs *attrs = s->attrs;
    if (attrs->dma_mode != BIR_DMA_COPY || attrs->axis >= BIR_AXIS_XYZWC)
        return false;
    lift_parts parts = lift_meanings[s->instr->opcode].parts;
    if (group == LIFT_ROWS)
        return parts >= LIFT_BY_ROWS;
    return parts == LIFT_BY_ELEMENTS && s->instr->out_count == 1 && attrs->acc == BIR_ACC_IDLE &&
           !attrs->is_tensor_tensor_scan;
}

static void perform(lift_step *s);

/* Does the instruction on either side of a seam in one of its inputs. */
static void perform_in_parts(const lift_step *s, const lift_access *torn, lift_seam seam) {
    int dim = seam.group == LIFT_COLUMNS;
    int64_t size = torn->dims[dim].count, cut = seam.at - (dim ? torn->column : torn->row);
    bool is_cut =
        seam.at && can_be_cut(s, seam.group) && torn->dims[dim].step == 1 && cut > 0 && cut < size;
    lift_step parts[] = {*s, *s};
    parts[1].first_row += dim ? 0 : cut;
    for (int i = 0; is_cut && i < s->instr->out_count + s->instr->in_count; i++) {
        lift_access *first = &parts[0].accesses[i], *second = &parts[1].accesses[i];
        if (first->rank == 0 || (dim && lift_columns_of(first) == 1))
            continue;
        is_cut = first->dims[dim].count == size && (!dim || first->rank == 2);
        bool is_row = !dim && lift_tensor_of(s, first)->space != BIR_DRAM;
        *(is_row ? &second->row : &second->column) += cut * first->dims[dim].step;
        first->dims[dim].count = cut;
        second->dims[dim].count = size - cut;
    }
    if (!is_cut)
        lift_fail(s->l, "it reads '%s' where that has no one formula",
                  bir_string(s->l->program, lift_tensor_of(s, torn)->name));
    perform(&parts[0]);
    perform(&parts[1]);
}

/* An edge tile is often computed whole, and only stored in part. What comes of the rest, which
 * nothing wrote, is as good as unwritten. */
static bool spoil_results(const lift_step *s, const lift_access *input) {
    if (!can_be_cut(s, LIFT_ROWS) || lift_tensor_of(s, s->accesses)->space == BIR_DRAM ||
        !lift_is_unwritten(&s->tensors[input->tensor], input))
        return false;
    for (int i = 0; i < s->instr->out_count; i++)
        lift_erase_tile(s->l, &s->tensors[s->accesses[i].tensor], &s->accesses[i]);
    lift_access rows = {
        .row = s->first_row, .rank = 1, .dims = {{.step = 1, .count = input->dims[0].count}}};
    for (int i = 0; s->attrs->acc != BIR_ACC_IDLE && i < LIFT_REDUCING_ENGINES; i++)
        lift_erase_tile(s->l, &s->tensors[s->l->program->tensors.count + (size_t)i], &rows);
    return true;
}

static void perform(lift_step *s) {
    const bir_instr *instr = s->instr;
    const lift_meaning *meaning = &lift_meanings[instr->opcode];
    for (int i = 0; i < instr->in_count; i++) {
        const lift_access *access = &s->accesses[instr->out_count + i];
        lift_access needed = *access;
        if (meaning->is_self_contained) /* its first column shows where the rows have a seam */
            needed.rank = 1;
        lift_seam seam = {0};
        s->ins[i] = access->rank ? lift_read(s, &needed, &seam)
                                 : lift_constant(s->l, bir_ins(s->l->program, instr)[i].value);
        if (s->ins[i])
            continue;
        if (!spoil_results(s, access))
            perform_in_parts(s, access, seam);
        return;
    }
    const lift_value *result = meaning->result(s);
    if (!meaning->is_self_contained)
        lift_write(s, s->accesses, result);
    if (instr->out_count > 1 || s->attrs->acc != BIR_ACC_IDLE)
        lift_reduce_result(s, result);
}

static void execute(lift_step s, const bir_instr *instr) {
    lifter *l = s.l;
    l->source = instr->source;
    if (instr->opcode == BIR_OP_CORE_BARRIER)
        return;
    if (!lift_meanings[instr->opcode].result || bir_operand_count(instr) > LIFT_STEP_OPERANDS)
        lift_fail(l, "a graph has nothing like its %s", bir_opcodes[instr->opcode].name);
    s.instr = instr;
    s.attrs = bir_attrs_of(l->program, instr);
    for (int i = 0; i < instr->out_count + instr->in_count; i++)
        if (bir_outs(l->program, instr)[i].kind == BIR_ACCESS)
            s.accesses[i] = lift_access_of(l, &bir_outs(l->program, instr)[i]);
    perform(&s);
    lift_forget(l);
}

void lift_execute(lifter *l, lift_contents *tensors) {
    const bir_program *program = l->program;
    size_t count = program->tensors.count;
    const bir_operand **last_uses = GRAPH_NEW(&l->context, const bir_operand *, count);
    VEC_FOREACH (operand, &program->operands) {
        if (operand->kind == BIR_ACCESS && !bir_is_in(program, operand, BIR_DRAM))
            last_uses[operand->tensor] = operand;
    }
    lift_updates updates = lift_find_updates(l, &tensors[count + LIFT_REDUCING_ENGINES]);
    lift_step start = {.l = l, .tensors = tensors, .updates = &updates};
    VEC_FOREACH (instr, &program->instrs) {
        execute(start, instr);
        const bir_operand *operand = bir_outs(program, instr);
        for (uint32_t i = 0; i < bir_operand_count(instr); i++, operand++)
            if (operand->kind == BIR_ACCESS && last_uses[operand->tensor] == operand)
                lift_clear(&tensors[operand->tensor]);
    }
    for (uint32_t id = 0; id < count; id++)
        lift_release(&start, id);
}
