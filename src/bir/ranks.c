/* A side's shardings are a list of lists, each of which is [dimensions, tiles ..., blocks ...]. */
#include "bir/ranks.h"

#include "base/numeric.h"
#include "bir/build.h"

#include <string.h>

static int64_t sharded_ranks(const bir_program *program) {
    size_t count, length;
    const int64_t *lists = bir_list(program, program->shardings[BIR_RESULTS], &count);
    if (count == 0)
        return 1;
    const int64_t *first = bir_list(program, (uint32_t)lists[0], &length);
    return (int64_t)length - 1 - first[0];
}

int64_t bir_rank_count(const bir_program *program) {
    int64_t count = sharded_ranks(program);
    VEC_FOREACH (instr, &program->instrs) {
        bool is_move = instr->opcode == BIR_OP_REGISTER_MOVE;
        if (!is_move && bir_lane_of(program, instr) != BIR_LANE_COLLECTIVE)
            continue;
        size_t length;
        const int64_t *ranks = bir_list(program, bir_attrs_of(program, instr)->list, &length);
        for (size_t i = is_move ? BIR_RING_FACTS : 0; i < length; i++)
            count = MAX(count, MIN(ranks[i], INT32_MAX) + 1);
    }
    return count;
}

void bir_set_shardings(bir_program *program, bir_side side, const bir_sharding *shardings,
                       size_t count, int64_t ranks) {
    int64_t *lists = calloc(count + 1 + BIR_MAX_RANK + (size_t)ranks, sizeof *lists);
    if (!lists) {
        bir_fail(program, "out of memory");
        return;
    }
    int64_t *list = lists + count;
    for (size_t i = 0; i < count; i++) {
        size_t dimensions = shardings[i].dimensions;
        list[0] = (int64_t)dimensions;
        memcpy(list + 1, shardings[i].tiles, dimensions * sizeof *list);
        memcpy(list + 1 + dimensions, shardings[i].blocks, (size_t)ranks * sizeof *list);
        lists[i] = bir_add_list(program, list, 1 + dimensions + (size_t)ranks);
    }
    program->shardings[side] = bir_add_list(program, lists, count);
    free(lists);
}

bir_sharding bir_sharding_of(const bir_program *program, bir_side side, size_t index) {
    size_t count;
    const int64_t *lists = bir_list(program, program->shardings[side], &count);
    if (index >= count)
        return (bir_sharding){0};
    const int64_t *list = bir_list(program, (uint32_t)lists[index], &count);
    return (bir_sharding){(size_t)list[0], list + 1, list + 1 + list[0]};
}
