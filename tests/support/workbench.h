/* Small float32 loop programs for tests of the backend, and what it makes of them. */
#ifndef TRNTUNE_TESTS_WORKBENCH_H
#define TRNTUNE_TESTS_WORKBENCH_H

#include "backend/backend.h"
#include "bir/build.h"
#include "bir/expr.h"
#include "cost/oracle.h"

/* `input` and `output` have 128 rows of this many elements. */
enum { WORKBENCH_COLUMNS = 1 << 20 };

typedef struct workbench {
    bir_program *program; /* its function is open */
    cost_oracle *oracle;
    uint32_t input, output;
} workbench;

/* For cmocka_unit_test_setup_teardown: the state is a workbench for trn2. */
int workbench_open(void **state);
int workbench_close(void **state);
#define WORKBENCH_TEST(test) cmocka_unit_test_setup_teardown(test, workbench_open, workbench_close)

/* A tile of 128 partitions, declared at "kernel.py:7". */
uint32_t workbench_tile(workbench *bench, const char *name, bir_space space, int64_t elements);

/* A rectangle of a tile, or of `input` or `output`. */
bir_operand workbench_part(workbench *bench, uint32_t tensor, int64_t row, int64_t rows,
                           bir_expr column, int64_t columns);

/* Each returns the instruction. Loads and stores move a whole tile. */
uint32_t workbench_add(workbench *bench, bir_opcode opcode, bir_attrs attrs, bir_operand out,
                       bir_operand in);
uint32_t workbench_load(workbench *bench, uint32_t tile, bir_expr column);
uint32_t workbench_store(workbench *bench, uint32_t tile, bir_expr column);
uint32_t workbench_matmul(workbench *bench, bir_operand out, uint32_t data, uint8_t accumulation);

/* Opens a loop, and returns its index times `stride`. */
bir_expr workbench_loop(workbench *bench, int64_t trips, int64_t stride);

/* Unrolling, and all the passes of a kernel, in the form of the backend's own. */
backend_pass workbench_unroll;
backend_pass workbench_compile;

/* Closes the open blocks and runs a pass. */
bool workbench_run(workbench *bench, backend_pass *pass, trn_error *error);

/* Compiles, verifies and simulates; returns the nanoseconds after the launch. */
uint64_t workbench_time(workbench *bench);

size_t workbench_count(const workbench *bench, bir_opcode opcode);

#endif
