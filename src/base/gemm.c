/* Each task makes a block of the result. It packs a block of each operand into the second-level
 * cache, the right one as panels that fit the first, and keeps a tile of sums in registers. */
#include "base/gemm.h"

#include "base/minifloat.h"
#include "base/numeric.h"

#include <math.h>

enum {
    BLOCK_ROWS = 192,
    BLOCK_COLUMNS = 256,
    BLOCK_DEPTH = 256,
    TILE_ROWS = 6,
    WIDEST_PANEL = 32,
    LINE_BYTES = 64,
    LINE_FLOATS = LINE_BYTES / sizeof(float),
    PREFETCHED_ROWS = 6,
    LEAST_SHARED_PRODUCTS = 1 << 19 /* fewer are not worth another thread */
};

typedef struct workspace {
    float left[(BLOCK_DEPTH + LINE_FLOATS) * (BLOCK_ROWS + LINE_FLOATS)];
    float right[BLOCK_DEPTH * BLOCK_COLUMNS];
    float edge[BLOCK_ROWS * WIDEST_PANEL]; /* stands in for a result narrower than a panel */
} workspace;

/* The operands of one tile: rows of the packed left block, and a panel. */
typedef struct tile_operands {
    const float *left, *panel;
    size_t row_step, depth_step, depth;
    bool accumulate;
} tile_operands;

static gemm_matrix matrix_from(gemm_matrix matrix, size_t row, size_t column) {
    ptrdiff_t offset = (ptrdiff_t)row * matrix.row_step + (ptrdiff_t)column * matrix.column_step;
    matrix.values = (const char *)matrix.values + offset * (matrix.is_bfloat16 ? 2 : 4);
    return matrix;
}

/* The start of the first row, as floats. Unrolled in full, a loop would not become vector code. */
SIMD_INLINE void widen(gemm_matrix from, size_t count, float *restrict to) {
    const uint16_t *halves = from.values;
    const float *floats = from.values;
    if (from.column_step == 1 && from.is_bfloat16) {
#pragma GCC unroll 1
        for (size_t i = 0; i < count; i++)
            to[i] = minifloat_decode(MINIFLOAT_BFLOAT16, halves[i]);
    } else if (from.column_step == 1) {
        memcpy(to, floats, count * sizeof *to);
    } else {
        for (ptrdiff_t i = 0, at = 0; i < (ptrdiff_t)count; i++, at += from.column_step)
            to[i] =
                from.is_bfloat16 ? minifloat_decode(MINIFLOAT_BFLOAT16, halves[at]) : floats[at];
    }
}

/* Rows are short and far apart, so the processor does not foresee them by itself. */
SIMD_INLINE void prefetch_ahead(gemm_matrix matrix, size_t row, size_t rows, size_t length) {
    if (row + PREFETCHED_ROWS >= rows || matrix.column_step != 1)
        return;
    const char *start = matrix_from(matrix, row + PREFETCHED_ROWS, 0).values;
    for (size_t byte = 0; byte < length * (matrix.is_bfloat16 ? 2 : 4); byte += LINE_BYTES)
        __builtin_prefetch(start + byte);
}

/* Copies along the axis that lies in a row. Lines of the copy are an odd number of cache lines
 * apart, or they would evict one another. */
SIMD_INLINE void pack_left(gemm_matrix left, size_t rows, float *to, tile_operands *operands) {
    bool by_depth = left.row_step == 1 && rows > 1;
    size_t lines = by_depth ? operands->depth : rows, length = by_depth ? rows : operands->depth;
    size_t step = ((length + LINE_FLOATS - 1) / LINE_FLOATS | 1) * LINE_FLOATS;
    if (by_depth)
        left = (gemm_matrix){left.values, left.column_step, left.row_step, left.is_bfloat16};
    for (size_t line = 0; line < lines; line++) {
        prefetch_ahead(left, line, lines, length);
        widen(matrix_from(left, line, 0), length, to + line * step);
    }
    operands->row_step = by_depth ? 1 : step;
    operands->depth_step = by_depth ? step : 1;
}

SIMD_INLINE void pack_right(gemm_matrix right, size_t depth, size_t columns, size_t width,
                            float *to) {
    size_t whole = columns - columns % width;
    /* Reads in the order of memory: across all panels, or down one at a time. */
    size_t span = right.column_step == 1 ? whole : width;
    for (size_t first = 0; first < whole; first += span) {
        for (size_t k = 0; k < depth; k++) {
            prefetch_ahead(right, k, depth, columns);
            for (size_t column = first; column < first + span; column += width)
                widen(matrix_from(right, k, column), width, to + column * depth + k * width);
        }
    }
    if (whole == columns)
        return;
    to = memset(to + whole * depth, 0, depth * width * sizeof *to);
    for (size_t k = 0; k < depth; k++)
        widen(matrix_from(right, k, whole), columns - whole, to + k * width);
}

/* `rows` and `width` are constants wherever this is called, so that the sums stay in registers. */
SIMD_INLINE void multiply_tile(tile_operands in, size_t rows, size_t width, float *restrict result,
                               ptrdiff_t result_step) {
    float sums[TILE_ROWS][WIDEST_PANEL];
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < width; j++)
            sums[i][j] = 0;
    }
    for (size_t k = 0; k < in.depth; k++, in.left += in.depth_step, in.panel += width) {
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++) {
#pragma GCC unroll 1
            for (size_t j = 0; j < width; j++)
                sums[i][j] = fmaf(in.left[i * in.row_step], in.panel[j], sums[i][j]);
        }
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < rows; i++) {
        float *row = result + (ptrdiff_t)i * result_step;
        for (size_t j = 0; j < width; j++)
            row[j] = in.accumulate ? row[j] + sums[i][j] : sums[i][j];
    }
}

SIMD_INLINE void multiply_panel(tile_operands in, size_t rows, size_t width, float *result,
                                ptrdiff_t result_step) {
    for (size_t row = 0, done; row < rows; row += done, in.left += done * in.row_step) {
        float *corner = result + (ptrdiff_t)row * result_step;
        done = rows - row >= TILE_ROWS ? TILE_ROWS : rows - row >= 2 ? 2 : 1;
        if (done == TILE_ROWS)
            multiply_tile(in, TILE_ROWS, width, corner, result_step);
        else if (done == 2)
            multiply_tile(in, 2, width, corner, result_step);
        else
            multiply_tile(in, 1, width, corner, result_step);
    }
}

static void copy_rows(const float *from, ptrdiff_t from_step, float *to, ptrdiff_t to_step,
                      size_t rows, size_t columns) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)
        memcpy(to + row * to_step, from + row * from_step, columns * sizeof *to);
}

/* `block` is no larger than one block in any direction. */
SIMD_INLINE void multiply_block(const gemm_problem *block, size_t width, workspace *space) {
    tile_operands in = {space->left, .depth = block->depth, .accumulate = block->accumulate};
    pack_left(block->left, block->rows, space->left, &in);
    pack_right(block->right, block->depth, block->columns, width, space->right);
    for (size_t column = 0; column < block->columns; column += width) {
        size_t columns = MIN(width, block->columns - column);
        float *result = block->result + column, *sums = columns < width ? space->edge : result;
        ptrdiff_t step = columns < width ? (ptrdiff_t)width : block->result_row_step;
        if (sums != result && block->accumulate)
            copy_rows(result, block->result_row_step, sums, step, block->rows, columns);
        in.panel = space->right + column * block->depth;
        multiply_panel(in, block->rows, width, sums, step);
        if (sums != result)
            copy_rows(sums, step, result, block->result_row_step, block->rows, columns);
    }
}

typedef void block_function(const gemm_problem *block, workspace *space);

static void multiply_anywhere(const gemm_problem *block, workspace *space) {
    multiply_block(block, 16, space);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void multiply_avx2(const gemm_problem *block,
                                                              workspace *space) {
    multiply_block(block, 16, space);
}

__attribute__((target("avx512f,fma"))) static void multiply_avx512(const gemm_problem *block,
                                                                   workspace *space) {
    multiply_block(block, WIDEST_PANEL, space);
}
#endif

static block_function *fastest_version(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return multiply_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return multiply_avx2;
#endif
    return multiply_anywhere;
}

typedef struct division {
    const gemm_problem *whole;
    size_t rows, columns, row_blocks; /* of a task's block, and how many lie down the result */
} division;

gemm_problem gemm_part(const gemm_problem *whole, size_t first_row, size_t rows,
                       size_t first_column, size_t columns) {
    gemm_problem part = *whole;
    part.rows = MIN(rows, whole->rows - first_row);
    part.columns = MIN(columns, whole->columns - first_column);
    part.left = matrix_from(whole->left, first_row, 0);
    part.right = matrix_from(whole->right, 0, first_column);
    part.result += (ptrdiff_t)first_row * whole->result_row_step + (ptrdiff_t)first_column;
    return part;
}

static void run_block(void *context, size_t index, void *scratch) {
    const division *parts = context;
    gemm_problem part =
        gemm_part(parts->whole, index % parts->row_blocks * parts->rows, parts->rows,
                  index / parts->row_blocks * parts->columns, parts->columns);
    gemm_problem block = part;
    size_t k = 0;
    do {
        block.depth = MIN(BLOCK_DEPTH, part.depth - k);
        block.left = matrix_from(part.left, 0, k);
        block.right = matrix_from(part.right, k, 0);
        fastest_version()(&block, scratch);
        block.accumulate = true;
    } while ((k += BLOCK_DEPTH) < part.depth);
}

/* The size of each of `parts` even parts. */
static size_t share_of(size_t total, size_t parts, size_t multiple) {
    return (size_t)round_up(ceil_div((int64_t)total, (int64_t)parts), (int64_t)multiple);
}

bool gemm(parallel_pool *pool, const gemm_problem *problem) {
    if (problem->rows == 0 || problem->columns == 0)
        return true;
    size_t down = share_of(problem->rows, BLOCK_ROWS, 1);
    size_t across = share_of(problem->columns, BLOCK_COLUMNS, 1);
    size_t products = problem->rows * problem->columns * problem->depth;
    size_t threads = MIN(parallel_threads(pool), products / LEAST_SHARED_PRODUCTS);
    across = MAX(across, MIN(threads / down, problem->columns / WIDEST_PANEL));
    down = MAX(down, threads / across);
    division parts = {
        .whole = problem,
        .rows = share_of(problem->rows, down, TILE_ROWS),
        .columns = share_of(problem->columns, across, WIDEST_PANEL),
    };
    parts.row_blocks = share_of(problem->rows, parts.rows, 1);
    size_t count = parts.row_blocks * share_of(problem->columns, parts.columns, 1);
    return parallel_for(pool, count, sizeof(workspace), run_block, &parts);
}
