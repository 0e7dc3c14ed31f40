#include "emit/calls/groups.h"

#include <inttypes.h>

static const char *groups_text(emit_writer *w, const int64_t *ranks, size_t count,
                               const char *brackets) {
    buffer groups = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add(&groups, i > 0 && ranks[i] >= 0 ? ", " : "");
        if (i == 0 || ranks[i - 1] < 0)
            buffer_append(&groups, &brackets[0], 1);
        if (ranks[i] >= 0)
            buffer_format(&groups, "%" PRId64, ranks[i]);
        else
            buffer_append(&groups, &brackets[1], 1);
    }
    if (groups.failed)
        emit_fail(w, "out of memory");
    const char *text = emit_format(w, "[%s]", buffer_text(&groups));
    buffer_free(&groups);
    return text;
}

const char *emit_replica_group(emit_writer *w, const int64_t *ranks, size_t count) {
    return emit_format(w, "ncc.ReplicaGroup(%s)", groups_text(w, ranks, count, "[]"));
}

const char *emit_rank_pairs(emit_writer *w, const int64_t *ranks, size_t count) {
    return groups_text(w, ranks, count, "()");
}
