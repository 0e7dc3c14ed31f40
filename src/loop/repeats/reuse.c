#include "loop/repeats/reuse.h"

#include "base/numeric.h"

typedef struct tenancy {
    size_t last_step;
    uint32_t host;      /* plus one; 0 until its first use */
    uint32_t next_host; /* of its kind, plus one */
} tenancy;

typedef struct letting {
    bir_program *loops;
    tenancy *tenancies; /* by tensor */
    intern_table kinds;
    uint32_t *first_hosts; /* by kind, plus one */
    bool failed;
} letting;

static bool is_temporary(const bir_program *loops, const bir_operand *operand) {
    const bir_tensor *tensor =
        bir_is_in(loops, operand, BIR_DRAM) ? bir_tensor_of(loops, operand) : NULL;
    return tensor && !tensor->input && !tensor->output && !tensor->contents;
}

static void note_use(letting *self, bir_operand *operand, size_t step) {
    self->tenancies[operand->tensor].last_step = step;
}

static void move_in(letting *self, bir_operand *operand, size_t step) {
    tenancy *all = self->tenancies, *own = &all[operand->tensor];
    if (!own->host) {
        const bir_tensor *tensor = bir_tensor_of(self->loops, operand);
        uint32_t key[] = {tensor->name, tensor->shape, tensor->dtype, tensor->shared,
                          tensor->function};
        uint32_t kind = intern_add(&self->kinds, key, sizeof key);
        if ((self->failed |= kind == INTERN_NONE))
            return;
        uint32_t *host = &self->first_hosts[kind];
        while (*host && all[*host - 1].last_step >= step)
            host = &all[*host - 1].next_host;
        own->host = *host = *host ? *host : operand->tensor + 1;
        all[own->host - 1].last_step = own->last_step;
    }
    operand->tensor = own->host - 1;
}

static void visit_uses(letting *self, const loop_steps *steps,
                       void (*visit)(letting *, bir_operand *, size_t)) {
    const bir_program *loops = self->loops;
    for (size_t turn = 0; turn < steps->count * steps->cores; turn++) {
        step_span span = loop_step_span(steps, turn / steps->cores, turn % steps->cores);
        for (const bir_instr *instr = &loops->instrs.items[span.first]; span.first++ < span.end;
             instr++)
            for (uint32_t i = 0; i < bir_operand_count(instr); i++)
                if (is_temporary(loops, &bir_outs(loops, instr)[i]))
                    visit(self, &bir_outs(loops, instr)[i], turn / steps->cores);
    }
}

bool loop_reuse_temporaries(bir_program *loops, const loop_steps *steps) {
    letting self = {.loops = loops,
                    .tenancies = calloc(loops->tensors.count + 1, sizeof(tenancy)),
                    .first_hosts = calloc(loops->tensors.count + 1, sizeof(uint32_t))};
    self.failed = !self.tenancies || !self.first_hosts;
    if (!self.failed) {
        visit_uses(&self, steps, note_use);
        visit_uses(&self, steps, move_in);
    }
    intern_free(&self.kinds);
    free(self.tenancies);
    free(self.first_hosts);
    return !self.failed;
}
