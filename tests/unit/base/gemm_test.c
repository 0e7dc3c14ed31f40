/* The GEMM against its definition, bit for bit, and the loop of threads under it. */
#include "base/gemm.h"
#include "base/minifloat.h"
#include "base/rng.h"
#include "support/check.h"

#include <math.h>

enum { MOST_ROWS = 210, MOST_COLUMNS = 300, MOST_DEPTH = 600, GAP = 3, SUMMED_AT_ONCE = 256 };

/* Row-major or column-major, with a gap after each line. */
static gemm_matrix random_matrix(rng *random, size_t rows, size_t columns) {
    size_t count = (rows + GAP) * (columns + GAP);
    float *values = calloc(count, sizeof *values);
    gemm_matrix matrix = {values, (ptrdiff_t)columns + GAP, 1, rng_below(random, 2)};
    if (rng_below(random, 2))
        matrix = (gemm_matrix){values, 1, (ptrdiff_t)rows + GAP, matrix.is_bfloat16};
    for (size_t i = 0; i < count; i++) {
        float value = (float)rng_unit(random) - 0.5F;
        if (matrix.is_bfloat16)
            ((uint16_t *)values)[i] = (uint16_t)minifloat_encode(MINIFLOAT_BFLOAT16, value);
        else
            values[i] = value;
    }
    return matrix;
}

static float element_of(gemm_matrix matrix, size_t row, size_t column) {
    size_t at = row * (size_t)matrix.row_step + column * (size_t)matrix.column_step;
    return matrix.is_bfloat16
               ? minifloat_decode(MINIFLOAT_BFLOAT16, ((const uint16_t *)matrix.values)[at])
               : ((const float *)matrix.values)[at];
}

static float expected_at(const gemm_problem *problem, size_t row, size_t column, float before) {
    if (column >= problem->columns)
        return before;
    float total = problem->accumulate ? before : 0, sum = 0;
    for (size_t k = 0; k < problem->depth; k++) {
        sum = fmaf(element_of(problem->left, row, k), element_of(problem->right, k, column), sum);
        if ((k + 1) % SUMMED_AT_ONCE == 0 || k + 1 == problem->depth) {
            total += sum;
            sum = 0;
        }
    }
    return total;
}

static void any_shape_and_layout_gives_the_defined_bits(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        rng random = {seed};
        gemm_problem problem = {.rows = 1 + rng_below(&random, seed % 4 ? 20 : MOST_ROWS)};
        problem.columns = 1 + rng_below(&random, seed % 3 ? 70 : MOST_COLUMNS);
        problem.depth = seed == 1 ? 0 : rng_below(&random, MOST_DEPTH);
        problem.left = random_matrix(&random, problem.rows, problem.depth);
        problem.right = random_matrix(&random, problem.depth, problem.columns);
        problem.accumulate = rng_below(&random, 2);
        size_t step = problem.columns + GAP, count = problem.rows * step;
        problem.result_row_step = (ptrdiff_t)step;
        problem.result = calloc(count, sizeof(float));
        for (size_t i = 0; i < count; i++)
            problem.result[i] = (float)i;
        parallel_pool *pool = parallel_open(1 + seed % 5);
        assert_true(gemm(pool, &problem));
        for (size_t i = 0; i < count; i++)
            assert_true(problem.result[i] == expected_at(&problem, i / step, i % step, (float)i));
        parallel_close(pool);
        free((void *)problem.left.values);
        free((void *)problem.right.values);
        free(problem.result);
    }
}

static void count_call(void *context, size_t index, void *scratch) {
    memset(scratch, 0, 64);
    ((int *)context)[index]++;
}

static void a_loop_calls_each_index_once(void **state) {
    (void)state;
    enum { MOST = 40, ROUNDS = 50 };
    parallel_pool *pool = parallel_open(3);
    int calls[MOST] = {0};
    for (size_t i = 0; i < (size_t)MOST * ROUNDS; i++)
        assert_true(parallel_for(pool, 1 + i % MOST, 64, count_call, calls));
    for (int i = 0; i < MOST; i++)
        assert_int_equal(calls[i], (MOST - i) * ROUNDS);
    parallel_close(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_and_layout_gives_the_defined_bits),
        cmocka_unit_test(a_loop_calls_each_index_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
