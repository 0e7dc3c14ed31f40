#include "kernel/roll/signature.h"

#include "base/hash.h"
#include "base/numeric.h"

#include <math.h>

int64_t roll_pitch(const bir_tensor *tensor, bir_dtype dtype) {
    return (int64_t)MAX(tensor->partition_bytes / bir_dtypes[dtype].bytes, 1);
}

roll_start roll_start_of(const bir_program *program, const bir_operand *access) {
    const bir_tensor *tensor = bir_tensor_of(program, access);
    if (tensor->space == BIR_DRAM || access->offset == 0)
        return (roll_start){0, access->offset};
    int64_t pitch = roll_pitch(tensor, access->dtype);
    return (roll_start){access->offset / pitch, access->offset % pitch};
}

int64_t roll_first_step(const bir_program *program, const bir_operand *access) {
    const bir_tensor *tensor = bir_tensor_of(program, access);
    int64_t step = bir_pattern_of(program, access)->dims[0].step;
    return tensor->space == BIR_DRAM ? step : step / roll_pitch(tensor, access->dtype);
}

bool roll_is_integer(const bir_operand *immediate) {
    double value = immediate->value;
    return fabs(value) <= INT32_MAX && value == floor(value) && (value != 0 || !signbit(value));
}

/* Tiles are alike if the largest that their lines declare are. So an edge tile is like a full one,
 * and the buffers of a list like one another. */
static const uint64_t *tensor_signatures(scratch_arena *memory, const bir_program *trace) {
    bir_tensor *largest = SCRATCH_NEW(memory, bir_tensor, intern_count(&trace->sources));
    VEC_FOREACH (tensor, &trace->tensors) {
        bir_tensor *of_line = &largest[tensor->source];
        of_line->partitions = MAX(of_line->partitions, tensor->partitions);
        of_line->partition_bytes = MAX(of_line->partition_bytes, tensor->partition_bytes);
    }
    uint64_t *signatures = SCRATCH_NEW(memory, uint64_t, trace->tensors.count);
    for (size_t id = 0; id < trace->tensors.count; id++) {
        const bir_tensor *tensor = &trace->tensors.items[id];
        const bir_tensor *size = tensor->space == BIR_DRAM ? tensor : &largest[tensor->source];
        const uint64_t facts[] = {roll_is_unique(tensor) ? id + 1 : 0,
                                  tensor->space,
                                  tensor->dtype,
                                  tensor->pinned,
                                  size->partitions,
                                  size->partition_bytes,
                                  size->shape};
        signatures[id] = hash_bytes(0, facts, sizeof facts);
    }
    return signatures;
}

static uint64_t mix_access(uint64_t hash, const bir_program *trace, const bir_operand *access) {
    const bir_pattern *pattern = bir_pattern_of(trace, access);
    hash = hash_mix(hash, (uint64_t)roll_first_step(trace, access) << 8 | pattern->rank);
    for (int d = 1; d < pattern->rank; d++)
        hash = hash_mix(hash, (uint64_t)pattern->dims[d].step);
    if (pattern->index_kind == BIR_INDEX_NONE)
        return hash;
    const uint64_t facts[] = {pattern->index_kind, pattern->index_slot,
                              (uint64_t)pattern->index_step,
                              bir_tensor_of(trace, access)->partition_bytes};
    return hash_bytes(hash, facts, sizeof facts);
}

const uint64_t *roll_find_signatures(scratch_arena *memory, const bir_program *trace) {
    const uint64_t *tensors = tensor_signatures(memory, trace);
    uint64_t *signatures = SCRATCH_NEW(memory, uint64_t, trace->instrs.count);
    for (size_t at = 0; at < trace->instrs.count; at++) {
        const bir_instr *instr = &trace->instrs.items[at];
        uint64_t hash = hash_mix(0, (uint64_t)instr->source << 32 | instr->attrs);
        hash = hash_mix(hash, (uint64_t)instr->out_count << 48 | (uint64_t)instr->in_count << 32 |
                                  (uint64_t)instr->opcode << 8 | instr->engine);
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            const bir_operand *operand = &bir_outs(trace, instr)[i];
            hash = hash_mix(hash, (uint64_t)operand->kind << 8 | operand->dtype);
            if (operand->kind == BIR_ACCESS)
                hash = mix_access(hash_mix(hash, tensors[operand->tensor]), trace, operand);
            else if (!roll_is_integer(operand))
                hash = hash_bytes(hash, &operand->value, sizeof operand->value);
        }
        signatures[at] = hash;
    }
    return signatures;
}
