#include "loop/rewrites/access.h"

#include "bir/build.h"
#include "loop/range.h"
#include "loop/substitute.h"

#include <math.h>

/* What a DMA's descriptors, or an engine, can walk. */
enum { MOST_DIMS = 4 };

bool loop_as_dim(loop_tree *tree, const loop_node *loop, const loop_node *node,
                 const bir_operand *operand, bir_dim *dim) {
    const bir_program *program = tree->program;
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    *dim = (bir_dim){.count = loop_fixed_trips(program, loop_block(tree, loop))};
    if (operand->kind != BIR_ACCESS || pattern->rank < 2 || pattern->rank >= MOST_DIMS)
        return false;
    for (int i = 0; i < pattern->rank; i++) {
        if (pattern->dims[i].count_expr)
            return false;
    }
    const linear_scope *scope = loop_scope(tree, node);
    const linear *offset = linear_import(&tree->memory, program, scope, pattern->offset_expr);
    return linear_slope(offset, linear_look_up(scope, loop->block)->parts[0].atom, &dim->step) &&
           !__builtin_mul_overflow(dim->step, loop_block(tree, loop)->step, &dim->step);
}

double loop_free_span(const bir_pattern *pattern) {
    double span = 1;
    for (int i = 1; i < pattern->rank; i++)
        span += fabs((double)pattern->dims[i].step) * (double)(pattern->dims[i].count - 1);
    return span;
}

bool loop_dim_stays_in_partition(const bir_program *program, const bir_operand *operand,
                                 bir_dim dim) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    double reach = fabs((double)dim.step) * (double)(dim.count - 1) +
                   loop_free_span(bir_pattern_of(program, operand));
    return tile->blocks <= 1 &&
           reach * bir_dtypes[operand->dtype].bytes <= (double)tile->partition_bytes;
}

void loop_add_dim(bir_program *program, bir_operand *operand, bir_dim dim, int64_t growth) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    bir_dim dims[MOST_DIMS] = {pattern->dims[0], dim};
    dims[0].step *= growth;
    memcpy(&dims[2], &pattern->dims[1], (pattern->rank - 1U) * sizeof *dims);
    operand->pattern = bir_add_pattern(program, dims, pattern->rank + 1U, pattern);
}
