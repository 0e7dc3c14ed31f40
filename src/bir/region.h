/* Where an access lies in its tensor, and where a tile lies on the chip. */
#ifndef TRNTUNE_BIR_REGION_H
#define TRNTUNE_BIR_REGION_H

#include "bir/program.h"

/* A row is one partition of a tile. A DRAM tensor is a single row. */
typedef struct bir_region {
    int64_t row, byte;         /* of the first element */
    int64_t row_step;          /* of the first dim; 0 in DRAM */
    int64_t low_row, high_row; /* [low, high) holds every element */
    int64_t low_byte, high_byte;
} bir_region;

/* False if an element is outside the tensor, or if a free dim leaves its partition. An access
 * without elements gives an empty region. */
bool bir_locate_dims(const bir_tensor *tensor, bir_dtype dtype, int64_t offset, const bir_dim *dims,
                     size_t rank, bir_region *region);

/* Whether it is as nearly all accesses are: one run of bytes, inside each of a tile's first
 * partitions. Such a one is located with no loop and no division. */
static inline bool bir_is_plain(const bir_tensor *tensor, const bir_pattern *pattern,
                                const bir_operand *operand) {
    int64_t pitch =
        (int64_t)(tensor->partition_bytes >> __builtin_ctz(bir_dtypes[operand->dtype].bytes));
    return (tensor->space == BIR_SBUF || tensor->space == BIR_PSUM) && pattern->run > 0 &&
           pattern->dims[0].step == pitch && pitch > 0 && operand->offset >= 0 &&
           pattern->run <= pitch - operand->offset && pattern->partitions > 1 &&
           pattern->partitions <= tensor->partitions;
}

/* As if every run-time index were 0. */
static inline bool bir_locate(const bir_program *program, const bir_operand *operand,
                              bir_region *region) {
    const bir_tensor *tensor = bir_tensor_of(program, operand);
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    if (!bir_is_plain(tensor, pattern, operand))
        return bir_locate_dims(tensor, operand->dtype, operand->offset, pattern->dims,
                               pattern->rank, region);
    int64_t size = bir_dtypes[operand->dtype].bytes, byte = operand->offset * size;
    *region = (bir_region){0, byte, 1, 0, pattern->partitions, byte, byte + pattern->run * size};
    return true;
}

/* The same, but all of the tensor where the place is not known before the program runs. */
bool bir_locate_or_whole(const bir_program *program, const bir_operand *operand,
                         bir_region *region);

static inline uint64_t bir_row_bytes(const bir_tensor *tensor) {
    return tensor->partition_bytes * (tensor->space == BIR_DRAM ? tensor->partitions : 1);
}

static inline uint32_t bir_row_count(const bir_tensor *tensor) {
    return tensor->space == BIR_DRAM ? 1 : tensor->partitions;
}

/* The byte of each partition at which a tile starts, counting PSUM from its first bank. */
static inline uint64_t bir_tile_start(const bir_tensor *tensor) {
    return tensor->address +
           (tensor->space == BIR_PSUM ? tensor->bank * TARGET_PSUM_BANK_BYTES : 0);
}

/* That byte and the tile's first partition, as one number. */
static inline int64_t bir_place_of(const bir_tensor *tensor) {
    return (int64_t)bir_tile_start(tensor) * TARGET_PARTITIONS + tensor->base_partition;
}

static inline void bir_set_place(bir_tensor *tensor, int64_t place) {
    uint64_t start = (uint64_t)place / TARGET_PARTITIONS;
    tensor->base_partition = (uint8_t)(place % TARGET_PARTITIONS);
    tensor->bank = tensor->space == BIR_PSUM ? (uint8_t)(start / TARGET_PSUM_BANK_BYTES) : 0;
    tensor->address = start - (uint64_t)tensor->bank * TARGET_PSUM_BANK_BYTES;
}

/* The bytes in a partition of SBUF or PSUM. */
static inline uint64_t bir_space_bytes(const target *chip, bir_space space) {
    if (space == BIR_PSUM)
        return (uint64_t)TARGET_PSUM_BANKS * TARGET_PSUM_BANK_BYTES;
    return (chip ? chip : target_default())->sbuf_partition_bytes;
}

/* Those of them that the backend gives to tiles. */
uint32_t bir_tile_capacity(const target *chip, bir_space space);

/* Whether it is a tile with an address, and lies wholly inside the chip's memory. */
static inline bool bir_is_placed(const target *chip, const bir_tensor *tensor) {
    if (!tensor->allocated || (tensor->space != BIR_SBUF && tensor->space != BIR_PSUM))
        return false;
    uint64_t capacity = bir_space_bytes(chip, tensor->space);
    return tensor->address <= capacity && tensor->partition_bytes <= capacity &&
           bir_tile_start(tensor) + tensor->partition_bytes <= capacity &&
           (uint64_t)tensor->base_partition + tensor->partitions <= TARGET_PARTITIONS;
}

/* Whether the instruction adds to its first output, or leaves part of it as it was. */
bool bir_reads_output(const bir_program *program, const bir_instr *instr);

#endif
