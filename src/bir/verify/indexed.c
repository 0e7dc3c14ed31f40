/* N gathers from what N stores wrote have N x N hazards. But an access that follows another, which
 * follows all the stores, need not look at them again. So each list of accesses has a witness. */
#include "bir/verify/indexed.h"

enum { FEW_ACCESSES = 16 };

typedef struct access_list {
    VEC(uint32_t) instrs;
    uint32_t witness; /* it follows the first `witnessed` of them */
    size_t witnessed;
} access_list;

/* The accesses since the last indexed write, which followed all before it. */
typedef struct ledger {
    access_list scatter, gathers, writes, reads;
    uint32_t function;
} ledger;

typedef struct auditor {
    const bir_program *program;
    bir_precedes_fn *precedes;
    bir_hazard_fn *report;
    void *context;
    trn_error *error;
    ledger **ledgers; /* of the tensors that have an indexed access */
} auditor;

static bool follow(const auditor *self, access_list *list, bir_hazard hazard, bir_edge_kind kind) {
    bool is_vouched = list->witnessed > FEW_ACCESSES &&
                      self->precedes(self->context, list->witness, hazard.later);
    size_t first = is_vouched ? list->witnessed : 0;
    hazard.kind = kind;
    for (size_t i = first; i < list->instrs.count; i++) {
        hazard.earlier = list->instrs.items[i];
        if (hazard.earlier != hazard.later && !self->report(self->context, &hazard, self->error))
            return false;
    }
    /* A witness is worth more the earlier it is, since more accesses follow it. */
    if (list->instrs.count - first > FEW_ACCESSES) {
        list->witness = hazard.later;
        list->witnessed = list->instrs.count;
    }
    return true;
}

static void clear_list(access_list *list) {
    VEC_FREE(&list->instrs);
    list->witnessed = 0;
}

static void clear(ledger *book) {
    clear_list(&book->scatter);
    clear_list(&book->gathers);
    clear_list(&book->writes);
    clear_list(&book->reads);
}

static bool add_access(const auditor *self, uint32_t id, const bir_operand *access, bool writes) {
    ledger *book = self->ledgers[access->tensor];
    bool is_indexed = bir_pattern_of(self->program, access)->index_kind;
    bir_hazard hazard = {
        .later = id, .earlier_tensor = access->tensor, .later_tensor = access->tensor};
    bir_edge_kind after_write = writes ? BIR_EDGE_OUTPUT : BIR_EDGE_FLOW;
    if (book->function != bir_block_of(self->program, id)->function)
        clear(book);
    book->function = bir_block_of(self->program, id)->function;
    if (!follow(self, &book->scatter, hazard, after_write) ||
        (is_indexed && !follow(self, &book->writes, hazard, after_write)) ||
        (writes && !follow(self, &book->gathers, hazard, BIR_EDGE_ANTI)) ||
        (writes && is_indexed && !follow(self, &book->reads, hazard, BIR_EDGE_ANTI)))
        return false;
    if (writes && is_indexed)
        clear(book);
    access_list *own = is_indexed ? (writes ? &book->scatter : &book->gathers)
                                  : (writes ? &book->writes : &book->reads);
    return VEC_PUSH(&own->instrs, id) || error_no_memory(self->error);
}

static bool replay(const auditor *self) {
    const bir_program *program = self->program;
    for (uint32_t id = 0; id < program->instrs.count; id++) {
        const bir_instr *instr = &program->instrs.items[id];
        for (uint32_t i = bir_operand_count(instr); i-- > 0 && instr->opcode != BIR_OP_DECLARE;) {
            const bir_operand *operand = &bir_outs(program, instr)[i];
            if (operand->kind == BIR_ACCESS && self->ledgers[operand->tensor] &&
                !add_access(self, id, operand, i < instr->out_count))
                return false;
        }
    }
    return true;
}

bool bir_find_indexed_hazards(const bir_program *program, bir_precedes_fn *precedes,
                              bir_hazard_fn *report, void *context, trn_error *error) {
    auditor self = {program, precedes, report,
                    context, error,    calloc(program->tensors.count + 1, sizeof(ledger *))};
    bool ok = self.ledgers, any = false;
    VEC_FOREACH (operand, &program->operands) {
        if (ok && bir_is_indexed_dram(program, operand) && !self.ledgers[operand->tensor])
            any = ok = (self.ledgers[operand->tensor] = calloc(1, sizeof(ledger))) != NULL;
    }
    ok = ok ? !any || replay(&self) : error_no_memory(error);
    for (size_t id = 0; self.ledgers && id < program->tensors.count; id++) {
        if (self.ledgers[id])
            clear(self.ledgers[id]);
        free(self.ledgers[id]);
    }
    free(self.ledgers);
    return ok;
}
