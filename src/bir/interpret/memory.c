/* Makes each memory on its first use, and frees a tensor after its last. */
#include "bir/interpret/memory.h"

#include "base/numeric.h"
#include "base/pages.h"
#include "bir/region.h"

#include <string.h>

enum {
    POISON = 0xFF, /* NaN in every float dtype that has one */
    GRANULE_BYTES = 64
};

static unsigned char *poisoned(size_t bytes) {
    unsigned char *bytes_made = pages_allocate(bytes, 1);
    return bytes_made ? memset(bytes_made, POISON, bytes) : NULL;
}

static bool lay_out(memory_layout *layout, const bir_program *program, bir_space space) {
    size_t count = bir_space_bytes(program->target, space) / GRANULE_BYTES + 1;
    /* At first, by how much the number of tiles changes at each granule. */
    uint32_t *granules = layout->granules = calloc(count + 1, sizeof *granules);
    if (!granules)
        return false;
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->space == space && bir_is_placed(program->target, tensor)) {
            granules[bir_tile_start(tensor) / GRANULE_BYTES]++;
            granules[(bir_tile_start(tensor) + tensor->partition_bytes) / GRANULE_BYTES + 1]--;
        }
    }
    uint32_t tiles = 0;
    for (size_t i = 0; i < count; i++) {
        tiles += granules[i];
        granules[i] = layout->row_bytes;
        layout->row_bytes += tiles > 0 ? GRANULE_BYTES : 0;
    }
    /* Rows an odd number of cache lines apart do not evict one another. */
    layout->row_bytes |= GRANULE_BYTES;
    return true;
}

static void count_uses(memory *state) {
    const bir_program *program = state->program;
    for (size_t id = 0; id < program->tensors.count; id++)
        state->tensors[id].uses_left = program->tensors.items[id].output != 0;
    VEC_FOREACH (instr, &program->instrs) {
        for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
            const bir_operand *operand = bir_outs(program, instr) + i;
            if (operand->kind != BIR_ACCESS)
                continue;
            state->tensors[operand->tensor].uses_left++;
            state->tensors[operand->tensor].is_written |= i < instr->out_count;
        }
    }
}

memory *memory_open(const bir_program *program, uint64_t seed) {
    memory *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->program = program;
    state->tensors = calloc(program->tensors.count + 1, sizeof *state->tensors);
    if (!state->tensors || !lay_out(&state->layouts[BIR_SBUF], program, BIR_SBUF) ||
        !lay_out(&state->layouts[BIR_PSUM], program, BIR_PSUM)) {
        memory_close(state);
        return NULL;
    }
    rng seeds = {seed};
    for (memory_core *core = state->cores; core < state->cores + MEMORY_MOST_CORES; core++) {
        memset(core->accumulators, POISON, sizeof core->accumulators);
        for (size_t unit = 0; unit < ENGINE_COUNT; unit++) {
            for (size_t row = 0; row < TARGET_PARTITIONS; row++)
                core->generators[unit][row].state = rng_next(&seeds);
        }
    }
    count_uses(state);
    return state;
}

static void release(memory_tensor *tensor) {
    if (!tensor->is_borrowed)
        free(tensor->storage);
    tensor->storage = NULL;
}

void memory_close(memory *state) {
    if (!state)
        return;
    for (size_t id = 0; state->tensors && id < state->program->tensors.count; id++)
        release(&state->tensors[id]);
    for (size_t core = 0; core < MEMORY_MOST_CORES; core++) {
        free(state->cores[core].spaces[BIR_SBUF]);
        free(state->cores[core].spaces[BIR_PSUM]);
    }
    free(state->layouts[BIR_SBUF].granules);
    free(state->layouts[BIR_PSUM].granules);
    free(state->tensors);
    free(state);
}

unsigned char *memory_storage(memory *state, uint32_t id) {
    const bir_tensor *tensor = &state->program->tensors.items[id];
    unsigned char **storage = &state->tensors[id].storage;
    size_t bytes = tensor->partition_bytes * tensor->partitions;
    if (!*storage && (*storage = poisoned(bytes))) {
        const intern_table *data = &state->program->data;
        memcpy(*storage, intern_bytes(data, tensor->contents),
               MIN(bytes, intern_size(data, tensor->contents)));
    }
    return *storage;
}

unsigned char *memory_origin(memory *state, memory_core *core, uint32_t id, int64_t *row_bytes) {
    const bir_tensor *tensor = &state->program->tensors.items[id];
    if (!bir_is_placed(state->program->target, tensor)) {
        *row_bytes = (int64_t)tensor->partition_bytes;
        return memory_storage(state, id);
    }
    const memory_layout *layout = &state->layouts[tensor->space];
    uint64_t start = bir_tile_start(tensor);
    unsigned char **space = &core->spaces[tensor->space];
    *row_bytes = layout->row_bytes;
    if (!*space && !(*space = poisoned((size_t)layout->row_bytes * TARGET_PARTITIONS)))
        return NULL;
    return *space + tensor->base_partition * *row_bytes + layout->granules[start / GRANULE_BYTES] +
           start % GRANULE_BYTES;
}

void memory_retire(memory *state, const bir_instr *instr) {
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = bir_outs(state->program, instr) + i;
        if (operand->kind == BIR_ACCESS && --state->tensors[operand->tensor].uses_left == 0)
            release(&state->tensors[operand->tensor]);
    }
}
