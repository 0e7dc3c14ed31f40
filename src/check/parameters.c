/* Follows the parameters forward, a whole tensor at a time. */
#include "check/parameters.h"

#include "base/numeric.h"
#include "bir/interpret.h"
#include "bir/region.h"

#include <math.h>

/* Where a tensor's values come from. */
typedef struct origins {
    uint32_t sole_float; /* the one float parameter, from 1; 0 for none; or SEVERAL */
    uint64_t integers;   /* a bit for each integer parameter; past 64 of them, bits are shared */
} origins;

#define SEVERAL UINT32_MAX

typedef struct survey {
    const bir_program *program;
    check_parameters *parameters;
    origins *tensors;
    double bounds[64]; /* for each bit: how many rows or elements its indices can pick from */
    double trips[64];  /* for each bit: the most that a run-time loop was taken to get from it */
    uint64_t predicates;
} survey;

static origins origins_of(const survey *s, const bir_operand *operand) {
    return operand->kind == BIR_ACCESS ? s->tensors[operand->tensor] : (origins){0};
}

static void merge(origins *into, origins from) {
    into->integers |= from.integers;
    if (from.sole_float && from.sole_float != into->sole_float)
        into->sole_float = into->sole_float ? SEVERAL : from.sole_float;
}

static void note_indices(survey *s, const bir_operand *indices, int64_t bound) {
    for (uint64_t bits = origins_of(s, indices).integers; bits; bits &= bits - 1) {
        double *least = &s->bounds[__builtin_ctzll(bits)];
        *least = *least ? fmin(*least, (double)MAX(bound, 1)) : (double)MAX(bound, 1);
    }
}

static void note_indexed_access(survey *s, const bir_instr *instr, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(s->program, access);
    bir_region region;
    if (!pattern->index_kind || pattern->index_step <= 0 ||
        pattern->index_slot >= instr->index_count || !bir_locate(s->program, access, &region))
        return;
    int64_t room = (int64_t)bir_row_bytes(bir_tensor_of(s->program, access)) - region.high_byte;
    note_indices(s, bir_indices(s->program, instr) + pattern->index_slot,
                 room / (pattern->index_step * bir_dtypes[access->dtype].bytes) + 1);
}

/* Of two parameters that meet, the later is taken for the weight. */
static void note_matmul(survey *s, const bir_operand *ins) {
    uint32_t weight = 0;
    for (int side = 0; side < 2; side++) {
        uint32_t origin = origins_of(s, ins + side).sole_float;
        weight = origin == SEVERAL ? weight : MAX(weight, origin);
    }
    if (weight)
        s->parameters->items[weight - 1].is_weight = true;
}

/* A condition or a lower bound says nothing of the length, so it gets a short one. */
static void note_branch(survey *s, const bir_operand *ins) {
    enum { SHORT_LOOP = 3 };
    double assumed = ins[1].kind == BIR_IMMEDIATE && ins[1].value > 0 ? ins[1].value : SHORT_LOOP;
    for (uint64_t bits = origins_of(s, ins).integers; bits; bits &= bits - 1)
        s->trips[__builtin_ctzll(bits)] = fmax(s->trips[__builtin_ctzll(bits)], assumed);
}

static void follow(survey *s, const bir_instr *instr) {
    const bir_operand *outs = bir_outs(s->program, instr), *ins = bir_ins(s->program, instr);
    bir_opcode opcode = instr->opcode;
    if (instr->in_count >= 2) {
        if (bir_class_of(instr) == BIR_IS_MATMUL && !bir_attrs_of(s->program, instr)->is_transpose)
            note_matmul(s, ins);
        if (opcode == BIR_OP_GATHER || opcode == BIR_OP_INDIRECT_COPY)
            note_indices(s, ins + 1,
                         bir_pattern_of(s->program, ins)->elements -
                             MAX(bir_attrs_of(s->program, instr)->number, 1) + 1);
        if (bir_is_branch(s->program, instr))
            note_branch(s, ins);
        if (opcode == BIR_OP_SELECT || opcode == BIR_OP_COPY_PREDICATED)
            s->predicates |= origins_of(s, ins + (opcode == BIR_OP_COPY_PREDICATED)).integers;
    }
    origins all = {0};
    for (uint32_t i = 0; i < instr->in_count; i++)
        merge(&all, origins_of(s, ins + i));
    for (uint32_t i = 0; i < instr->out_count + instr->in_count; i++) {
        if (outs[i].kind != BIR_ACCESS)
            continue;
        note_indexed_access(s, instr, outs + i);
        if (i < instr->out_count)
            merge(&s->tensors[outs[i].tensor], all);
    }
}

static bool list_parameters(survey *s) {
    for (size_t id = 0, integers = 0; id < s->program->tensors.count; id++) {
        const bir_tensor *tensor = &s->program->tensors.items[id];
        if (!tensor->input)
            continue;
        if (!VEC_RESIZE(s->parameters, MAX(s->parameters->count, tensor->input)))
            return false;
        s->parameters->items[tensor->input - 1] =
            (check_parameter){.form = bir_parameter_form(s->program, tensor),
                              .dtype = tensor->dtype,
                              .least = -INFINITY,
                              .most = INFINITY};
        if (bir_dtype_is_integer(tensor->dtype))
            s->tensors[id].integers = UINT64_C(1) << integers++ % 64;
        else
            s->tensors[id].sole_float = tensor->input;
    }
    return true;
}

static void bound_integers(const survey *s) {
    size_t integers = 0;
    VEC_FOREACH (tensor, &s->program->tensors) {
        if (!tensor->input || !bir_dtype_is_integer(tensor->dtype))
            continue;
        check_parameter *parameter = &s->parameters->items[tensor->input - 1];
        size_t bit = integers++ % 64;
        bool is_mask = s->predicates >> bit & 1 && bir_dtypes[tensor->dtype].bytes == 1;
        parameter->is_index = s->bounds[bit] > 0 && !is_mask;
        if (is_mask || parameter->is_index) {
            parameter->least = 0;
            parameter->most = is_mask ? 1 : s->bounds[bit] - 1;
        } else if (s->trips[bit] > 0) {
            parameter->least = ceil(s->trips[bit] / 2);
            parameter->most = s->trips[bit];
        }
    }
}

bool check_parameters_of(const bir_program *program, check_parameters *parameters,
                         trn_error *error) {
    survey s = {.program = program,
                .parameters = parameters,
                .tensors = calloc(program->tensors.count + 1, sizeof *s.tensors)};
    bool ok = s.tensors && list_parameters(&s);
    for (size_t id = 0; ok && id < program->instrs.count; id++)
        follow(&s, &program->instrs.items[id]);
    if (ok)
        bound_integers(&s);
    free(s.tensors);
    return ok || error_no_memory(error);
}
