/* Where operands lie: within their tensors, and on the chip. */
#include "bir/region.h"
#include "bir/verify/checks.h"

#include <inttypes.h>

static bool refuse_bounds(const bir_program *program, const bir_operand *operand,
                          trn_error *error) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    return error_set(
        error, "an access of [%" PRId64 ", %" PRId64 "] at element %" PRId64 " runs outside '%s'",
        pattern->partitions, pattern->elements, operand->offset,
        bir_tensor_name(program, operand->tensor));
}

bool bir_check_bounds(const bir_program *program, const bir_instr *instr, trn_error *error) {
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(program, instr)[i];
        bir_region region;
        if (operand->kind == BIR_ACCESS && !bir_pattern_of(program, operand)->index_kind &&
            !bir_locate(program, operand, &region))
            return refuse_bounds(program, operand, error);
    }
    return true;
}

static bool check_address(const bir_program *program, const bir_operand *operand,
                          trn_error *error) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    const char *name = bir_string(program, tile->name);
    if (!tile->allocated)
        return error_set(error, "'%s' has no address", name);
    if (!bir_is_placed(program->target, tile))
        return error_set(error,
                         "'%s' ends at byte %" PRIu64 " of partition %u, and %s has %" PRIu64
                         " bytes in each of %d",
                         name, bir_tile_start(tile) + tile->partition_bytes,
                         tile->base_partition + tile->partitions - 1,
                         tile->space == BIR_PSUM ? "PSUM" : "SBUF",
                         bir_space_bytes(program->target, tile->space), TARGET_PARTITIONS);
    uint32_t alignment = tile->base_partition ? target_partition_alignment(tile->partitions) : 1;
    if (tile->base_partition % alignment != 0)
        return error_set(error, "'%s' starts at partition %u, and must start at a multiple of %u",
                         name, tile->base_partition, alignment);
    return (tile->address & (bir_dtypes[operand->dtype].bytes - 1)) == 0 ||
           error_set(error, "the address of '%s' is not aligned for %s", name,
                     bir_dtypes[operand->dtype].name);
}

/* Engines read partitions side by side, and only from the start of a quadrant. */
static bool check_partitions(const bir_program *program, const bir_operand *operand,
                             const bir_region *region, bool placed, trn_error *error) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    int64_t count = bir_pattern_of(program, operand)->partitions;
    if (count > 1 && region->row_step != 1)
        return error_set(error, "only a DMA can skip or repeat partitions of '%s'",
                         bir_string(program, tile->name));
    int64_t first = region->row + (tile->allocated ? tile->base_partition : 0);
    if (first == 0 || !placed)
        return true;
    uint32_t alignment = target_partition_alignment((uint32_t)count);
    return first % alignment == 0 ||
           error_set(error,
                     "an access to %" PRId64 " partitions of '%s' starts at partition %" PRId64
                     ", and must start at a multiple of %u",
                     count, bir_string(program, tile->name), first, alignment);
}

static bool check_bank(const bir_program *program, const bir_tensor *tile, const bir_region *region,
                       trn_error *error) {
    int64_t start = (int64_t)bir_tile_start(tile);
    int64_t bytes = bir_matmul_result_bytes(bir_chip_of(program));
    return (start + region->low_byte) % bytes + region->high_byte - region->low_byte <= bytes ||
           error_set(error, "the result crosses from one PSUM bank of '%s' into the next",
                     bir_string(program, tile->name));
}

static bool check_place(const bir_program *program, const bir_instr *instr, uint32_t slot,
                        bool placed, trn_error *error) {
    const bir_operand *operand = &bir_outs(program, instr)[slot];
    const bir_tensor *tensor = bir_tensor_of(program, operand);
    if (tensor->space != BIR_DRAM && tensor->partitions > TARGET_PARTITIONS)
        return error_set(error, "'%s' has %u partitions, and the chip has %d",
                         bir_string(program, tensor->name), tensor->partitions, TARGET_PARTITIONS);
    if (placed && (tensor->space == BIR_SBUF || tensor->space == BIR_PSUM) &&
        !check_address(program, operand, error))
        return false;
    if (bir_pattern_of(program, operand)->index_kind)
        return true;
    bir_region region;
    if (!bir_locate(program, operand, &region))
        return refuse_bounds(program, operand, error);
    if (bir_class_of(instr) > BIR_IS_MATMUL || slot >= (uint32_t)instr->out_count + instr->in_count)
        return true;
    bool is_product =
        slot == 0 && (instr->opcode == BIR_OP_MATMULT || instr->opcode == BIR_OP_MATMULT_MX);
    return check_partitions(program, operand, &region, placed, error) &&
           (!is_product || !tensor->allocated || check_bank(program, tensor, &region, error));
}

bool bir_check_places(const bir_program *program, const bir_instr *instr, bool placed,
                      trn_error *error) {
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        if (bir_outs(program, instr)[i].kind == BIR_ACCESS &&
            !check_place(program, instr, i, placed, error))
            return false;
    }
    return true;
}
