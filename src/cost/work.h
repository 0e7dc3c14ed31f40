/* What an instruction does, whatever the model: its bytes, its FLOPs and its PSUM banks. */
#ifndef TRNTUNE_COST_WORK_H
#define TRNTUNE_COST_WORK_H

#include "bir/program.h"

/* Stops at 2^62, so that a few such products can still be added. */
static inline uint64_t cost_product(uint64_t left, uint64_t right) {
    const uint64_t most = UINT64_C(1) << 62;
    uint64_t product;
    return __builtin_mul_overflow(left, right, &product) || product > most ? most : product;
}

static inline uint64_t cost_operand_bytes(const bir_program *program, const bir_operand *operand) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    return cost_product(cost_product(pattern->partitions, pattern->elements),
                        bir_dtypes[operand->dtype].bytes);
}

uint64_t cost_input_bytes(const bir_program *program, const bir_instr *instr);

/* The end of a DMA that is on chip; the output if both or neither are. NULL if it has none. */
const bir_operand *cost_dma_operand(const bir_program *program, const bir_instr *instr);

/* How many elements of an access lie side by side. On chip a run ends with its partition. */
int64_t cost_contiguous_run(const bir_program *program, const bir_operand *operand);

/* What a DMA or descriptor reads from and writes to DRAM; 0 for other instructions. */
uint64_t cost_hbm_bytes(const bir_program *program, const bir_instr *instr);

/* Whether a DMA follows a vector of indices. */
bool cost_is_gather(const bir_program *program, const bir_instr *instr);

/* What makes a DMA's descriptors once the vendor's compiler has chosen; never "unassigned". */
bir_dge cost_descriptor_mode(const target *chip, const bir_program *program,
                             const bir_instr *instr);

/* Of a matmul that is no transpose; 0 for other instructions. */
double cost_flops(const bir_program *program, const bir_instr *instr);

/* A matmul's peak rate, as a multiple of the dense 16-bit one. */
double cost_matmul_speedup(const bir_program *program, const bir_instr *instr);

/* The size of the first replica group, or 1. */
uint32_t cost_collective_ranks(const bir_program *program, const bir_instr *instr);

/* cost_psum_banks for a tile that is placed and reaches past one bank. */
uint8_t cost_banks_spanned(const bir_program *program, const bir_operand *operand);

/* Bit n: the access, which is in PSUM, touches bank n. All, if the tile has no address. */
static inline uint8_t cost_psum_banks(const bir_program *program, const bir_operand *operand) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    if (!tile->allocated)
        return UINT8_MAX;
    if (tile->address + tile->partition_bytes > TARGET_PSUM_BANK_BYTES)
        return cost_banks_spanned(program, operand);
    return tile->bank < TARGET_PSUM_BANKS ? 1U << tile->bank : 0;
}

#endif
