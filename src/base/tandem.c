/* A repeat of period p has equal items at two successive multiples of p. So trying those pairs, and
 * widening each that matches, finds all in about n log n steps. */
#include "base/tandem.h"

typedef struct finder {
    const uint64_t *items;
    size_t count;
    tandems all;
    size_t *longest; /* by item: the longest repeat so far that holds it, from 1 */
} finder;

static bool add(finder *self, tandem found) {
    if (!VEC_PUSH(&self->all, found))
        return false;
    for (size_t at = found.first; at < found.first + found.length; at++) {
        size_t *known = &self->longest[at];
        if (!*known || self->all.items[*known - 1].length < found.length)
            *known = self->all.count;
    }
    return true;
}

/* Whether a shorter period already explains why the items at `at` and a period later are equal. */
static bool is_explained(const finder *self, size_t at, size_t period) {
    const tandem *known = self->longest[at] ? &self->all.items[self->longest[at] - 1] : NULL;
    return known && period % known->period == 0 && at + period < known->first + known->length;
}

static bool find_period(finder *self, size_t period) {
    const uint64_t *items = self->items;
    for (size_t at = 0, end = 0; at + period < self->count; at += period) {
        if (at < end || items[at] != items[at + period] || is_explained(self, at, period))
            continue;
        size_t first = at;
        while (first > 0 && items[first - 1] == items[first - 1 + period])
            first--;
        for (end = at; end + period < self->count && items[end] == items[end + period];)
            end++;
        if (end - first >= period && !add(self, (tandem){first, end - first + period, period}))
            return false;
    }
    return true;
}

static int by_repetition(const void *left, const void *right) {
    const tandem *a = left, *b = right;
    if (a->length - a->period != b->length - b->period)
        return a->length - a->period > b->length - b->period ? -1 : 1;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return a->period < b->period ? -1 : 1;
}

/* Each keeps its first stretch that no better one has taken. */
static bool choose(finder *self, bool *is_taken, tandems *found) {
    if (self->all.count)
        qsort(self->all.items, self->all.count, sizeof(tandem), by_repetition);
    VEC_FOREACH (whole, &self->all) {
        size_t first = whole->first, limit = first + whole->length;
        while (first < limit && is_taken[first])
            first++;
        size_t end = first;
        while (end < limit && !is_taken[end])
            end++;
        if (end - first < 2 * whole->period)
            continue;
        if (!VEC_PUSH(found, (tandem){first, end - first, whole->period}))
            return false;
        while (first < end)
            is_taken[first++] = true;
    }
    return true;
}

bool tandems_find(const uint64_t *items, size_t count, tandems *found) {
    finder self = {items, count, .longest = calloc(count + 1, sizeof(size_t))};
    bool *is_taken = calloc(count + 1, sizeof *is_taken);
    bool ok = self.longest && is_taken;
    for (size_t period = 1; ok && period <= count / 2; period++)
        ok = find_period(&self, period);
    ok = ok && choose(&self, is_taken, found);
    VEC_FREE(&self.all);
    free(self.longest);
    free(is_taken);
    return ok;
}
