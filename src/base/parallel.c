/* Loops may be only microseconds long, so a thread without work spins for a while before it sleeps.
 * Threads claim indices one at a time, and so none waits for another that has yet to wake. */
#include "base/parallel.h"

#include "base/clock.h"
#include "base/numeric.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_THREADS = 64, CACHE_LINE_BYTES = 64 };
static const double spin_seconds = 200e-6;

typedef struct worker {
    parallel_pool *pool;
    pthread_t thread;
    void *scratch;
} worker;

struct parallel_pool {
    size_t threads, started; /* both count the caller, who is worker 0 */
    size_t scratch_bytes;
    worker workers[MOST_THREADS];

    /* The loop. Whoever claims an index may read these until that index is done. */
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t unclaimed, unfinished;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_size_t sleepers;
    atomic_bool closing;
};

static bool has_news(parallel_pool *pool) {
    return pool->unclaimed > 0 || pool->closing;
}

static bool is_finished(parallel_pool *pool) {
    return pool->unfinished == 0;
}

static void wait_until(parallel_pool *pool, bool (*holds)(parallel_pool *)) {
    for (double start = clock_seconds(); !holds(pool); sched_yield()) {
        if (clock_seconds() - start < spin_seconds)
            continue;
        pthread_mutex_lock(&pool->lock);
        pool->sleepers++;
        while (!holds(pool))
            pthread_cond_wait(&pool->changed, &pool->lock);
        pool->sleepers--;
        pthread_mutex_unlock(&pool->lock);
        return;
    }
}

static void wake_sleepers(parallel_pool *pool) {
    if (pool->sleepers == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

static void run_tasks(const worker *self) {
    parallel_pool *pool = self->pool;
    for (size_t left = pool->unclaimed; left > 0;) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        pool->task(pool->context, pool->count - left, self->scratch);
        if (--pool->unfinished == 0 && self != pool->workers)
            wake_sleepers(pool);
        left = pool->unclaimed;
    }
}

static void *serve(void *argument) {
    const worker *self = argument;
    while (!self->pool->closing) {
        run_tasks(self);
        wait_until(self->pool, has_news);
    }
    return NULL;
}

/* Signals are left to the program's own threads. A pool that cannot grow works on as it is. */
static void start_workers(parallel_pool *pool, size_t wanted) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->started < MIN(wanted, pool->threads)) {
        worker *next = &pool->workers[pool->started];
        if (pthread_create(&next->thread, NULL, serve, next) == 0)
            pool->started++;
        else
            pool->threads = pool->started;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

size_t parallel_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

parallel_pool *parallel_open(size_t threads) {
    parallel_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return NULL;
    threads = threads ? threads : parallel_cores();
    *pool = (parallel_pool){
        .threads = MIN(threads, MOST_THREADS),
        .started = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < pool->threads; i++)
        pool->workers[i].pool = pool;
    return pool;
}

void parallel_close(parallel_pool *pool) {
    if (!pool)
        return;
    pool->closing = true;
    wake_sleepers(pool);
    for (size_t i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    for (size_t i = 0; i < MOST_THREADS; i++)
        free(pool->workers[i].scratch);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

size_t parallel_threads(const parallel_pool *pool) {
    return pool->threads;
}

static bool reserve_scratch(parallel_pool *pool, size_t bytes) {
    if (bytes <= pool->scratch_bytes)
        return true;
    for (size_t i = 0; i < pool->threads; i++) {
        void *larger;
        if (posix_memalign(&larger, CACHE_LINE_BYTES, bytes) != 0)
            return false;
        free(pool->workers[i].scratch);
        pool->workers[i].scratch = larger;
    }
    pool->scratch_bytes = bytes;
    return true;
}

bool parallel_for(parallel_pool *pool, size_t count, size_t scratch_bytes, parallel_task *task,
                  void *context) {
    assert(is_finished(pool));
    if (!reserve_scratch(pool, scratch_bytes))
        return false;
    if (count <= 1 || pool->threads == 1) {
        for (size_t index = 0; index < count; index++)
            task(context, index, pool->workers->scratch);
        return true;
    }
    if (pool->started < MIN(count, pool->threads))
        start_workers(pool, count);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->unfinished = count;
    pool->unclaimed = count;
    wake_sleepers(pool);
    run_tasks(pool->workers);
    wait_until(pool, is_finished);
    return true;
}
