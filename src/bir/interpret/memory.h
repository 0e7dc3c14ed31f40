/* The memories of an interpreted chip. */
#ifndef TRNTUNE_BIR_INTERPRET_MEMORY_H
#define TRNTUNE_BIR_INTERPRET_MEMORY_H

#include "base/rng.h"
#include "bir/program.h"

enum { MEMORY_MOST_CORES = 8 };

typedef struct memory_core {
    unsigned char *spaces[BIR_SPACE_COUNT]; /* SBUF and PSUM, made on first use */
    double accumulators[ENGINE_COUNT][TARGET_PARTITIONS];
    rng generators[ENGINE_COUNT][TARGET_PARTITIONS];
} memory_core;

/* Poisoning all of SBUF would take longer than running a small program. So the bytes that no tile
 * takes are left out of each row, a granule at a time. Tiles overlap just as on the chip. */
typedef struct memory_layout {
    uint32_t *granules; /* where each begins in a row */
    uint32_t row_bytes;
} memory_layout;

typedef struct memory_tensor {
    unsigned char *storage; /* if it is not placed in SBUF or PSUM */
    uint32_t uses_left;     /* its storage is freed at 0 */
    bool is_written;        /* by some instruction */
    bool is_borrowed;       /* its storage is the caller's array */
} memory_tensor;

typedef struct memory {
    const bir_program *program;
    memory_core cores[MEMORY_MOST_CORES];
    memory_layout layouts[BIR_SPACE_COUNT]; /* of SBUF and PSUM */
    memory_tensor *tensors;
} memory;

/* Those that return a pointer return NULL when memory runs out. */
memory *memory_open(const bir_program *program, uint64_t seed);
void memory_close(memory *state);

/* Memory of its own for a tensor, poisoned or filled with its constant. */
unsigned char *memory_storage(memory *state, uint32_t tensor);

/* The first byte of a tensor, and the distance between its rows. Only the first call for a tensor
 * and core changes anything. */
unsigned char *memory_origin(memory *state, memory_core *core, uint32_t tensor, int64_t *row_bytes);

/* Frees what no instruction after this one uses. */
void memory_retire(memory *state, const bir_instr *instr);

#endif
