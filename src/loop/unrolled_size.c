/* A loop's body is counted once and multiplied, unless an inner loop's bounds use its index. */
#include "loop/unrolled_size.h"

#include "base/limits.h"
#include "base/numeric.h"
#include "bir/describe.h"
#include "loop/range.h"

/* Iterations and Declares make no instruction, but they take time. */
#define MOST_STEPS (UINT64_C(8) * LIMIT_INSTRUCTIONS)

typedef struct tally {
    uint64_t instrs, operands, steps;
} tally;

typedef struct counter {
    const bir_program *program;
    loop_indices *indices;
    bool *shapes_inner_loops; /* by block */
    uint32_t blamed;          /* the source at which the limit was passed */
} counter;

static void mark_indices(counter *self, bir_expr expr) {
    for (uint32_t loop = loop_innermost_read(self->program, expr); loop != BIR_NONE;
         loop = loop_read_below(self->program, expr, loop))
        self->shapes_inner_loops[loop] = true;
}

static bool is_within_limit(const tally *sum) {
    return sum->instrs <= LIMIT_INSTRUCTIONS && sum->steps <= MOST_STEPS;
}

static bool count_block(counter *self, uint32_t id, tally *sum);

static bool count_loop(counter *self, uint32_t id, tally *sum) {
    const bir_block *body = &self->program->blocks.items[id];
    int64_t first;
    uint64_t trips = indices_trip_count(self->indices, body, &first);
    if (trips > MOST_STEPS)
        return false;
    if (self->shapes_inner_loops[id]) {
        for (uint64_t trip = 0; trip < trips; trip++) {
            indices_set(self->indices, id, indices_at_trip(body, first, trip));
            if (!count_block(self, id, sum))
                return false;
        }
    } else if (trips > 0) {
        tally once = {0};
        if (!count_block(self, id, &once))
            return false;
        sum->instrs += trips * once.instrs;
        sum->operands += trips * once.operands;
        sum->steps += trips * once.steps;
    }
    return true;
}

static bool count_block(counter *self, uint32_t id, tally *sum) {
    const bir_program *program = self->program;
    const bir_block *block = &program->blocks.items[id];
    sum->steps++;
    for (uint32_t at = block->first; at < block->end; at++) {
        const bir_instr *instr = &program->instrs.items[at];
        bool ok = true;
        sum->steps++;
        if (bir_class_of(instr) == BIR_IS_LOOP) {
            uint32_t body = bir_attrs_of(program, instr)->body;
            ok = count_loop(self, body, sum);
            at = MAX(at, program->blocks.items[body].end - 1);
        } else if (instr->opcode != BIR_OP_DECLARE) {
            sum->instrs++;
            sum->operands += bir_operand_count(instr);
        }
        if (!ok || !is_within_limit(sum)) {
            self->blamed = instr->source;
            return false;
        }
    }
    return true;
}

static bool count_program(counter *self, tally *sum, trn_error *error) {
    const bir_program *program = self->program;
    VEC_FOREACH (block, &program->blocks) {
        mark_indices(self, block->lower);
        mark_indices(self, block->upper);
    }
    for (uint32_t id = 0; id < program->blocks.count; id++) {
        if (program->blocks.items[id].owner == BIR_NONE && !count_block(self, id, sum))
            return bir_error_at(error, program, self->blamed,
                                "the loops unroll to more than the limit of %d M instructions",
                                LIMIT_INSTRUCTIONS / 1000000);
    }
    return true;
}

bool unrolled_size_of(const bir_program *program, loop_indices *indices, unrolled_size *size,
                      trn_error *error) {
    counter self = {
        .program = program,
        .indices = indices,
        .shapes_inner_loops = calloc(program->blocks.count + 1, sizeof(bool)),
    };
    tally sum = {0};
    bool ok = self.shapes_inner_loops ? count_program(&self, &sum, error) : error_no_memory(error);
    free(self.shapes_inner_loops);
    *size = (unrolled_size){sum.instrs, sum.operands};
    return ok;
}
