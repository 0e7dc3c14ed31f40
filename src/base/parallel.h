/* Runs the iterations of a loop on several threads. */
#ifndef TRNTUNE_BASE_PARALLEL_H
#define TRNTUNE_BASE_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct parallel_pool parallel_pool;

/* How many the process may use. */
size_t parallel_cores(void);

/* `threads` counts the caller's, and 0 means one for each core. The others start with the first
 * loop that can use them. NULL when memory runs out. */
parallel_pool *parallel_open(size_t threads);
void parallel_close(parallel_pool *pool);
size_t parallel_threads(const parallel_pool *pool);

/* `scratch` is the thread's own: uninitialised, and aligned to a cache line. */
typedef void parallel_task(void *context, size_t index, void *scratch);

/* Calls `task` for each index under `count`, and returns when all are done. A task may not start
 * another loop on the pool. False, with none called, when memory runs out. */
bool parallel_for(parallel_pool *pool, size_t count, size_t scratch_bytes, parallel_task *task,
                  void *context);

#endif
