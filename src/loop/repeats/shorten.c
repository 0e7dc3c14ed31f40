#include "loop/repeats/shorten.h"

#include "base/numeric.h"
#include "base/tandem.h"
#include "bir/build.h"
#include "loop/range.h"
#include "loop/repeats/steps.h"

#include <math.h>

/* In instructions, once unrolled. A round overlaps its neighbours by a few thousand at most. So one
 * long round times like any other, and of short ones those in the middle do. */
enum { SHORT_PROGRAM = 170000, KEPT_OF_A_REPEAT = 48000, LEAST_ROUNDS = 3 };

typedef struct step_fate {
    double size;
    uint32_t stand_in;   /* the step that is timed for it, which is itself if it is kept */
    uint32_t last_alike; /* the step whose results take the place of its own */
    uint32_t next_left;  /* from 1: the steps that a kept one stands for form a list */
    uint32_t weight;
} step_fate;

typedef struct shortener {
    bir_program *loops;
    loop_steps steps;
    step_fate *fates;
    int64_t *indices;   /* by block */
    uint32_t *renamed;  /* by tensor: another, plus one; or 0 */
    uint32_t *retagged; /* by original source: the latest that was made of it, and in which step */
    uint32_t *retagged_in;
    VEC(int64_t) others;
    bool leaves_out;
} shortener;

/* An inner loop whose bounds vary counts as it is halfway through. */
static double size_of(const shortener *self, uint32_t first, uint32_t end) {
    const bir_program *loops = self->loops;
    double size = 0;
    for (uint32_t at = first; at < end; at = loop_statement_end(loops, at)) {
        const bir_instr *instr = &loops->instrs.items[at];
        if (bir_class_of(instr) != BIR_IS_LOOP) {
            size += instr->opcode != BIR_OP_DECLARE;
            continue;
        }
        uint32_t block = bir_attrs_of(loops, instr)->body;
        const bir_block *body = &loops->blocks.items[block];
        int64_t lower = bir_expr_evaluate(loops, body->lower, self->indices);
        int64_t upper = bir_expr_evaluate(loops, body->upper, self->indices);
        self->indices[block] = lower + (upper - lower) / 2;
        size +=
            (double)loop_trip_count(lower, upper, body->step) * size_of(self, at + 1, body->end);
    }
    return size;
}

static bool choose_kept(shortener *self, size_t first, size_t count);

static bool shorten_repeat(shortener *self, tandem repeat) {
    step_fate *fates = self->fates + repeat.first;
    size_t period = repeat.period, rounds = repeat.length / period;
    double size = 1;
    for (size_t i = 0; i < period; i++)
        size += fates[i].size;
    size_t kept =
        rounds < LEAST_ROUNDS ? rounds : MIN(rounds, (size_t)ceil(KEPT_OF_A_REPEAT / size));
    /* The first and the last that are kept have other neighbours than the rest. */
    size_t edge = kept > 2, typical = kept - 2 * edge;
    /* Only whole rounds go, or the last step kept would have no reader, and be scheduled late. */
    for (size_t i = kept * period; i < rounds * period; i++) {
        fates[i].stand_in =
            (uint32_t)(repeat.first + (edge + i / period % typical) * period + i % period);
        fates[i].last_alike = (uint32_t)(repeat.first + (kept - 1) * period + i % period);
        self->leaves_out = true;
    }
    for (size_t round = 0; size > KEPT_OF_A_REPEAT && round < kept; round++)
        if (!choose_kept(self, repeat.first + round * period, period))
            return false;
    return true;
}

static bool choose_kept(shortener *self, size_t first, size_t count) {
    tandems repeats = {0};
    bool ok = tandems_find(self->steps.hashes + first, count, &repeats);
    VEC_FOREACH (repeat, &repeats) {
        repeat->first += first;
        ok = ok && shorten_repeat(self, *repeat);
    }
    VEC_FREE(&repeats);
    return ok;
}

/* A stand-in comes earlier, and may have been left out itself by a repeat within its round. */
static void list_left_out(const shortener *self) {
    step_fate *fates = self->fates;
    for (uint32_t step = 0; step < self->steps.count; step++) {
        step_fate *own = &fates[step];
        own->stand_in = fates[own->stand_in].stand_in;
        own->last_alike = fates[own->last_alike].last_alike;
        step_fate *kept = &fates[own->stand_in];
        kept->weight++;
        if (kept != own) {
            own->next_left = kept->next_left;
            kept->next_left = step + 1;
        }
    }
}

static bool is_temporary(const bir_tensor *tensor) {
    return !tensor->input && !tensor->output;
}

/* What waited for a result that is not computed now waits for its like in the last round kept. */
static void replace_results(const shortener *self, const bir_instr *left, const bir_instr *alike) {
    const bir_program *loops = self->loops;
    for (uint32_t i = 0; i < left->out_count; i++) {
        const bir_operand *out = &bir_outs(loops, left)[i], *other = &bir_outs(loops, alike)[i];
        if (!bir_is_in(loops, out, BIR_DRAM))
            continue;
        bir_tensor *own = bir_tensor_of(loops, out), *theirs = bir_tensor_of(loops, other);
        own->is_preset = theirs->is_preset = true;
        if (is_temporary(own) && is_temporary(theirs) && own->shape == theirs->shape &&
            own->dtype == theirs->dtype)
            self->renamed[out->tensor] = other->tensor + 1;
    }
}

static void leave_out(const shortener *self, size_t step, size_t core) {
    bir_program *loops = self->loops;
    step_span span = loop_step_span(&self->steps, step, core);
    uint32_t alike = loop_step_span(&self->steps, self->fates[step].last_alike, core).first;
    bir_expr never = bir_expr_const(loops, -1);
    for (uint32_t at = span.first; at < span.end; at++) {
        bir_instr *instr = &loops->instrs.items[at];
        replace_results(self, instr, &loops->instrs.items[alike++]);
        instr->predicate = never;
        if (bir_class_of(instr) == BIR_IS_LOOP) {
            bir_block *body = &loops->blocks.items[bir_attrs_of(loops, instr)->body];
            body->upper = body->lower;
        }
    }
}

static uint32_t source_standing_in(shortener *self, size_t step, size_t core, uint32_t at,
                                   uint32_t window) {
    bir_program *loops = self->loops;
    uint32_t place = at - loop_step_span(&self->steps, step, core).first;
    self->others.count = 0;
    for (uint32_t left = self->fates[step].next_left; left;
         left = self->fates[left - 1].next_left) {
        uint32_t theirs = loop_step_span(&self->steps, left - 1, core).first + place;
        if (!VEC_PUSH(&self->others, loops->instrs.items[theirs].source))
            return bir_fail(loops, "out of memory");
    }
    bir_source source = *bir_source_at(loops, loops->instrs.items[at].source);
    source.window = window;
    source.stands_for =
        self->others.count ? bir_add_list(loops, self->others.items, self->others.count) : 0;
    return bir_add_source(loops, source);
}

static void keep(shortener *self, size_t step, size_t core, uint32_t window) {
    bir_program *loops = self->loops;
    step_span span = loop_step_span(&self->steps, step, core);
    for (uint32_t at = span.first; at < span.end; at++) {
        bir_instr *instr = &loops->instrs.items[at];
        if (self->retagged_in[instr->source] != step + 1)
            self->retagged[instr->source] = source_standing_in(self, step, core, at, window);
        self->retagged_in[instr->source] = (uint32_t)step + 1;
        instr->source = self->retagged[instr->source];
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            bir_operand *operand = &bir_outs(loops, instr)[i];
            if (operand->kind == BIR_ACCESS && self->renamed[operand->tensor])
                operand->tensor = self->renamed[operand->tensor] - 1;
        }
        if (instr->opcode == BIR_OP_DECLARE) /* a spill goes by its tile's source */
            bir_tensor_of(loops, bir_outs(loops, instr))->source = instr->source;
    }
}

static void edit(shortener *self) {
    list_left_out(self);
    for (size_t step = 0; step < self->steps.count; step++)
        for (size_t core = 0; !self->fates[step].weight && core < self->steps.cores; core++)
            leave_out(self, step, core);
    uint32_t window = 0, weight = 0;
    for (size_t step = 0; step < self->steps.count; step++) {
        if (!self->fates[step].weight)
            continue;
        window += self->fates[step].weight != weight;
        weight = self->fates[step].weight;
        for (size_t core = 0; core < self->steps.cores; core++)
            keep(self, step, core, window);
    }
}

static bool plan(shortener *self) {
    if (!loop_steps_find(&self->steps, self->loops, STEPS_TAKE_AS_LONG) ||
        !(self->fates = calloc(self->steps.count + 1, sizeof *self->fates)))
        return false;
    for (uint32_t step = 0; step < self->steps.count; step++) {
        step_span span = loop_step_span(&self->steps, step, 0);
        self->fates[step] = (step_fate){
            size_of(self, span.first, span.end) * (double)self->steps.cores, step, step, 0, 0};
    }
    return choose_kept(self, 0, self->steps.count);
}

bool loop_shorten(bir_program *loops, bir_program **whole, trn_error *error) {
    size_t sources = intern_count(&loops->sources);
    shortener self = {.loops = loops,
                      .indices = calloc(loops->blocks.count + 1, sizeof(int64_t)),
                      .renamed = calloc(loops->tensors.count + 1, sizeof(uint32_t)),
                      .retagged = calloc(sources + 1, sizeof(uint32_t)),
                      .retagged_in = calloc(sources + 1, sizeof(uint32_t))};
    bool ok = self.indices && self.renamed && self.retagged && self.retagged_in &&
              (size_of(&self, 0, (uint32_t)loops->instrs.count) <= SHORT_PROGRAM || plan(&self));
    if (whole)
        *whole = ok && self.leaves_out ? bir_program_clone(loops) : NULL;
    ok = ok && (!whole || *whole || !self.leaves_out);
    if (ok && self.leaves_out)
        edit(&self);
    loop_steps_free(&self.steps);
    VEC_FREE(&self.others);
    free(self.fates);
    free(self.indices);
    free(self.renamed);
    free(self.retagged);
    free(self.retagged_in);
    return ok ? bir_built(loops, error) : error_no_memory(error);
}
