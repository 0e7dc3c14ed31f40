#include "bir/interpret/shards.h"

#include "bir/interpret/machine.h"
#include "bir/interpret/steps.h"
#include "bir/ranks.h"

#include <inttypes.h>
#include <string.h>

typedef struct block_copy {
    const npy_array *whole, *block; /* forms */
    size_t item_size;
    char *packed; /* advances */
    bool to_whole;
} block_copy;

static void copy_rows(block_copy *copy, char *place, size_t dimension, size_t stride) {
    bool is_innermost = dimension + 1 >= copy->block->rank;
    size_t count = copy->block->rank ? (size_t)copy->block->shape[dimension] : 1;
    if (is_innermost) {
        size_t bytes = count * copy->item_size;
        memcpy(copy->to_whole ? place : copy->packed, copy->to_whole ? copy->packed : place, bytes);
        copy->packed += bytes;
        return;
    }
    stride /= (size_t)copy->whole->shape[dimension];
    for (size_t i = 0; i < count; i++)
        copy_rows(copy, place + i * stride * copy->item_size, dimension + 1, stride);
}

static void copy_block(block_copy copy, void *whole, int64_t number) {
    size_t offset = 0, stride = 1;
    for (size_t d = copy.block->rank; d-- > 0; stride *= (size_t)copy.whole->shape[d]) {
        int64_t tiles = copy.whole->shape[d] / copy.block->shape[d];
        offset += (size_t)(number % tiles * copy.block->shape[d]) * stride;
        number /= tiles;
    }
    copy_rows(&copy, (char *)whole + offset * copy.item_size, 0, copy.whole->count);
}

static bool is_stack_of(const npy_array *given, const npy_array *form, uint32_t ranks) {
    return ranks > 1 && given->rank > 0 && given->shape[0] == ranks &&
           given->count == ranks * form->count;
}

static npy_array in_stack(const npy_array *stack, uint32_t rank) {
    npy_array one = *stack;
    one.count /= (size_t)stack->shape[0];
    memmove(one.shape, one.shape + 1, --one.rank * sizeof *one.shape);
    one.data = (char *)stack->data + rank * one.count * one.item_size;
    return one;
}

static bool deal_input(const bir_program *program, const bir_tensor *tensor, const bir_run *run,
                       shards *dealt, trn_error *error) {
    const npy_array *given = &run->inputs[tensor->input - 1];
    npy_array form = bir_array_form(program, tensor), whole = bir_parameter_form(program, tensor);
    bir_sharding sharding = bir_sharding_of(program, BIR_PARAMETERS, tensor->input - 1);
    bool is_split = whole.count > form.count;
    bool is_stack = !sharding.tiles && is_stack_of(given, &form, dealt->ranks);
    if (is_split && !check_input(program, tensor, given, &whole, error))
        return false;
    dealt->are_stacked |= is_stack;
    for (uint32_t rank = 0; rank < dealt->ranks; rank++) {
        npy_array *own = &dealt->inputs.items[rank * run->input_count + tensor->input - 1];
        *own = is_stack ? in_stack(given, rank) : *given;
        if (!is_split)
            continue;
        if (!VEC_RESERVE(&dealt->copies, dealt->copies.count + 1) ||
            !npy_new(own, given->kind, given->item_size, form.shape, form.rank, error))
            return error_no_memory(error);
        dealt->copies.items[dealt->copies.count++] = own->data;
        copy_block((block_copy){&whole, &form, given->item_size, own->data, false}, given->data,
                   sharding.blocks[rank]);
    }
    return true;
}

bool shards_deal(const bir_program *program, const bir_run *run, shards *dealt, trn_error *error) {
    int64_t ranks = bir_rank_count(program);
    *dealt = (shards){.ranks = (uint32_t)ranks};
    if (ranks > MACHINE_MOST_RANKS)
        return error_set(error, "it has %" PRId64 " ranks, and at most %d can be run", ranks,
                         MACHINE_MOST_RANKS);
    if (!check_input_count(program, run->input_count, error))
        return false;
    if (!VEC_RESIZE(&dealt->inputs, dealt->ranks * run->input_count + 1))
        return error_no_memory(error);
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->input && !deal_input(program, tensor, run, dealt, error))
            return false;
    }
    return true;
}

/* A stack is an array that is split along a new first dimension, with a block for each rank. */
static bool join_result(const shards *dealt, bir_sharding sharding, bir_result *results,
                        size_t stride, trn_error *error) {
    npy_array block = results->array;
    if (!sharding.tiles) {
        if (block.rank == NPY_MAX_RANK)
            return error_set(error, "a result has too many dimensions to be stacked");
        memmove(block.shape + 1, block.shape, block.rank++ * sizeof *block.shape);
        block.shape[0] = 1;
    }
    int64_t shape[NPY_MAX_RANK];
    memcpy(shape, block.shape, sizeof shape);
    for (size_t d = 0; sharding.tiles && d < sharding.dimensions; d++)
        shape[d] *= sharding.tiles[d];
    if (!sharding.tiles)
        shape[0] = dealt->ranks;
    bir_result whole = {.dtype = results->dtype};
    if (!npy_new(&whole.array, block.kind, block.item_size, shape, block.rank, error))
        return false;
    if (results->computed && !(whole.computed = calloc(whole.array.count + 1, sizeof(bool)))) {
        npy_free(&whole.array);
        return error_no_memory(error);
    }
    for (uint32_t rank = dealt->ranks; rank-- > 0;) { /* of equal blocks, the first rank's stays */
        const bir_result *own = &results[rank * stride];
        int64_t number = sharding.tiles ? sharding.blocks[rank] : rank;
        copy_block((block_copy){&whole.array, &block, block.item_size, own->array.data, true},
                   whole.array.data, number);
        if (whole.computed && own->computed)
            copy_block(
                (block_copy){&whole.array, &block, sizeof(bool), (char *)own->computed, true},
                whole.computed, number);
    }
    bir_result_free(results);
    *results = whole;
    return true;
}

bool shards_join(const bir_program *program, const shards *dealt, bir_results *results,
                 trn_error *error) {
    size_t count = results->count / dealt->ranks;
    for (size_t i = 0; i < count; i++) {
        bir_sharding sharding = bir_sharding_of(program, BIR_RESULTS, i);
        if ((sharding.tiles || dealt->are_stacked) &&
            !join_result(dealt, sharding, &results->items[i], count, error))
            return false;
    }
    while (results->count > count)
        bir_result_free(&results->items[--results->count]);
    return true;
}

void shards_free(shards *dealt) {
    VEC_FOREACH (copy, &dealt->copies)
        free(*copy);
    VEC_FREE(&dealt->copies);
    VEC_FREE(&dealt->inputs);
}
