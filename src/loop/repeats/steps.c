#include "loop/repeats/steps.h"

#include "base/hash.h"
#include "base/numeric.h"
#include "bir/expr.h"

typedef struct surveyor {
    const bir_program *loops;
    step_equivalence equivalence;
    uint32_t *first_use, *last_use; /* by tensor: an instruction, plus one */
    uint64_t *expression_hashes;
} surveyor;

static void find_uses(const surveyor *self) {
    const bir_program *loops = self->loops;
    for (uint32_t at = 0; at < loops->instrs.count; at++) {
        const bir_instr *instr = &loops->instrs.items[at];
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            const bir_operand *operand = &bir_outs(loops, instr)[i];
            if (operand->kind != BIR_ACCESS || bir_is_in(loops, operand, BIR_DRAM))
                continue;
            if (!self->first_use[operand->tensor])
                self->first_use[operand->tensor] = at + 1;
            self->last_use[operand->tensor] = at + 1;
        }
    }
}

static uint64_t depth_of(const bir_program *loops, uint32_t block) {
    uint64_t depth = 0;
    for (uint32_t owner; (owner = loops->blocks.items[block].owner) != BIR_NONE; depth++)
        block = loops->instrs.items[owner].block;
    return depth;
}

/* An index is that of a loop around its reader, so the loop's depth tells which. */
static void hash_expressions(const surveyor *self) {
    uint64_t *hashes = self->expression_hashes;
    for (bir_expr id = 0; id < intern_count(&self->loops->exprs); id++) {
        const bir_expr_node *node = bir_expr_at(self->loops, id);
        uint64_t value = node->op == BIR_EXPR_INDEX ? depth_of(self->loops, (uint32_t)node->value)
                                                    : (uint64_t)node->value;
        uint64_t hash = hash_mix(hash_mix(0, node->op), value);
        hashes[id] = hash_mix(hash_mix(hash, hashes[node->left]), hashes[node->right]);
    }
}

static uint64_t hash_access(const surveyor *self, const bir_operand *access, uint32_t origin) {
    const bir_pattern *pattern = bir_pattern_of(self->loops, access);
    const bir_tensor *tensor = bir_tensor_of(self->loops, access);
    const uint64_t *expressions = self->expression_hashes;
    uint64_t facts[] = {tensor->space, pattern->index_kind, pattern->index_slot,
                        (uint64_t)pattern->index_step, expressions[pattern->offset_expr]};
    uint64_t hash = hash_bytes(0, facts, sizeof facts);
    for (const bir_dim *dim = pattern->dims; dim < pattern->dims + pattern->rank; dim++)
        hash = hash_mix(hash_mix(hash_mix(hash, (uint64_t)dim->step), (uint64_t)dim->count),
                        expressions[dim->count_expr]);
    if (tensor->space == BIR_DRAM)
        return hash;
    uint64_t tile[] = {self->first_use[access->tensor] - origin,
                       tensor->partitions,
                       tensor->partition_bytes,
                       tensor->dtype,
                       tensor->blocks,
                       tensor->buffers,
                       tensor->address,
                       (uint64_t)access->offset};
    return hash_bytes(hash, tile, sizeof tile);
}

static uint64_t hash_operand(const surveyor *self, const bir_operand *operand, uint32_t origin) {
    uint64_t hash = hash_mix(hash_mix(0, operand->kind), operand->dtype);
    if (operand->kind == BIR_ACCESS)
        return hash_mix(hash, hash_access(self, operand, origin));
    if (self->equivalence == STEPS_TAKE_AS_LONG || operand->kind == BIR_OTHER)
        return hash;
    if (operand->kind == BIR_EXPRESSION)
        return hash_mix(hash, self->expression_hashes[operand->expr]);
    return hash_bytes(hash, &operand->value, sizeof operand->value);
}

static uint64_t hash_instr(const surveyor *self, uint32_t at, uint32_t origin) {
    const bir_program *loops = self->loops;
    const bir_instr *instr = &loops->instrs.items[at];
    const uint64_t *expressions = self->expression_hashes;
    uint64_t facts[] = {instr->opcode,
                        instr->engine,
                        instr->out_count,
                        instr->in_count,
                        expressions[instr->predicate],
                        instr->attrs};
    if (bir_class_of(instr) == BIR_IS_LOOP) {
        const bir_block *body = &loops->blocks.items[bir_attrs_of(loops, instr)->body];
        uint64_t range[] = {expressions[body->lower], expressions[body->upper],
                            (uint64_t)body->step, body->end - at};
        facts[COUNT_OF(facts) - 1] = hash_bytes(0, range, sizeof range);
    }
    uint64_t hash = hash_bytes(0, facts, sizeof facts);
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        hash = hash_mix(hash, hash_operand(self, &bir_outs(loops, instr)[i], origin));
    return hash;
}

/* The last use of any tile that the instruction touches. */
static uint32_t reach_of(const surveyor *self, const bir_instr *instr) {
    uint32_t reach = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(self->loops, instr)[i];
        reach = MAX(reach, operand->kind == BIR_ACCESS ? self->last_use[operand->tensor] : 0);
    }
    return reach;
}

static bool cut_into_steps(const surveyor *self, const bir_block *top, loop_steps *steps) {
    const bir_instr *instrs = self->loops->instrs.items;
    bool is_alone = self->loops->functions.count == 1;
    for (uint32_t first = top->first, at = first, reach = 0; at < top->end;) {
        bool may_end = is_alone || instrs[at].opcode == BIR_OP_CORE_BARRIER;
        for (uint32_t end = loop_statement_end(self->loops, at); at < end; at++)
            reach = MAX(reach, reach_of(self, &instrs[at]));
        if (at < top->end && (!may_end || reach > at))
            continue;
        if (!VEC_PUSH(&steps->spans, (step_span){first, at}))
            return false;
        first = at;
    }
    return true;
}

static bool find_steps(const surveyor *self, loop_steps *steps) {
    bool is_in_step = true;
    VEC_FOREACH (block, &self->loops->blocks) {
        if (block->owner != BIR_NONE)
            continue;
        if (!cut_into_steps(self, block, steps))
            return false;
        steps->count = steps->cores++ ? steps->count : steps->spans.count;
        is_in_step &= steps->spans.count == steps->cores * steps->count;
    }
    steps->count = is_in_step ? steps->count : 0;
    if (!(steps->hashes = calloc(steps->count + 1, sizeof *steps->hashes)))
        return false;
    for (size_t core = 0; core < steps->cores; core++) {
        for (size_t step = 0; step < steps->count; step++) {
            step_span span = loop_step_span(steps, step, core);
            uint64_t *hash = &steps->hashes[step];
            *hash = hash_mix(*hash, span.end - span.first);
            for (uint32_t at = span.first; at < span.end; at++)
                *hash = hash_mix(*hash, hash_instr(self, at, span.first));
        }
    }
    return true;
}

bool loop_steps_find(loop_steps *steps, const bir_program *loops, step_equivalence equivalence) {
    *steps = (loop_steps){0};
    surveyor self = {loops, equivalence, calloc(loops->tensors.count + 1, sizeof(uint32_t)),
                     calloc(loops->tensors.count + 1, sizeof(uint32_t)),
                     calloc(intern_count(&loops->exprs) + 1, sizeof(uint64_t))};
    bool ok = self.first_use && self.last_use && self.expression_hashes;
    if (ok) {
        find_uses(&self);
        hash_expressions(&self);
        ok = find_steps(&self, steps);
    }
    free(self.first_use);
    free(self.last_use);
    free(self.expression_hashes);
    return ok;
}

void loop_steps_free(loop_steps *steps) {
    VEC_FREE(&steps->spans);
    free(steps->hashes);
}
