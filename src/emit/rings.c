/* NKI has no word for a tile's buffer count. So a tile whose count the design states is made that
 * many times before its outermost loop, and the iterations take turns. */
#include "emit/writer.h"

#include "base/numeric.h"
#include "bir/region.h"
#include "loop/bounds.h"

#include <inttypes.h>
#include <string.h>

/* Which of its buffers an iteration of `block` takes. NULL if no two iterations need to share. */
static const char *turn_text(emit_writer *w, uint32_t block, int64_t buffers) {
    const bir_program *program = w->program;
    const char *sum = "";
    int64_t stride = 1, iterations = 1;
    int terms = 0;
    while (emit_is_in_loop(w, block)) {
        const bir_block *body = &program->blocks.items[block];
        const char *term = w->loops[block].name ? w->loops[block].name : "index";
        if (stride > 1)
            term = emit_format(w, "%s * %" PRId64, term, stride);
        if (stride > 0)
            sum = terms++ ? emit_format(w, "%s + %s", term, sum) : term;
        const linear *count = linear_trips(&w->working, program, w->loops[block].scope, block);
        int64_t trips = linear_greatest(&w->working, count);
        trips = MIN(MAX(trips, 1), INT32_MAX);
        block = program->instrs.items[body->owner].block;
        stride = stride * trips % buffers;
        iterations = MIN(iterations * trips, buffers + 1);
    }
    if (iterations <= buffers)
        return NULL;
    return emit_format(w, terms > 1 ? "(%s) %% %" PRId64 : "%s %% %" PRId64, sum, buffers);
}

static bool states_count(const emit_writer *w, uint32_t id) {
    const bir_tensor *tile = &w->program->tensors.items[id];
    return tile->space == BIR_SBUF && tile->buffers && tile->blocks <= 1 && !tile->allocated &&
           w->tensors[id].uses && w->tensors[id].declared_at != BIR_NONE;
}

/* A ring lasts for the whole loop, where the compiler's own buffers come and go. With no room for
 * that, the compiler has little choice of counts either, and is left to it. */
static bool rings_fit(const emit_writer *w, const bir_block *body) {
    uint64_t bytes = 0;
    for (uint32_t id = 0; id < w->program->tensors.count; id++) {
        const bir_tensor *tile = &w->program->tensors.items[id];
        const emit_tensor *tensor = &w->tensors[id];
        if (tile->space == BIR_SBUF && tensor->declared_at < body->end &&
            tensor->last_use >= body->first)
            bytes += tile->partition_bytes *
                     (tensor->declared_at < body->first ? 1 : MAX(tile->buffers, 1));
    }
    return bytes <= bir_tile_capacity(w->program->target, BIR_SBUF);
}

static void write_ring(emit_writer *w, uint32_t id, const bir_block *body) {
    const bir_tensor *tile = &w->program->tensors.items[id];
    emit_tensor *tensor = &w->tensors[id];
    const char *stem = bir_string(w->program, tile->name);
    tensor->ring_end = body->end;
    if (tile->buffers == 1) {
        if (!tensor->name)
            emit_name_tensor(w, id, body->owner, MAX(body->end, tensor->last_use + 1));
        emit_make_tensor(w, id);
        return;
    }
    const char *wanted = emit_format(w, "%.*s_buffers", (int)strcspn(stem, "."), stem);
    tensor->ring = emit_new_name(w, wanted, body->owner, body->end);
    emit_list_of(w, tensor->ring, id, tile->buffers);
}

void emit_rings(emit_writer *w, const bir_block *body) {
    bool has_room = false;
    for (uint32_t at = body->first; at < body->end; at++) {
        const bir_instr *instr = &w->program->instrs.items[at];
        if (instr->opcode != BIR_OP_DECLARE)
            continue;
        uint32_t id = bir_outs(w->program, instr)->tensor;
        if (!states_count(w, id) || at < w->tensors[id].ring_end ||
            !turn_text(w, instr->block, w->program->tensors.items[id].buffers))
            continue;
        if (!has_room && !(has_room = rings_fit(w, body)))
            return;
        write_ring(w, id, body);
    }
}

void emit_turn(emit_writer *w, uint32_t id, uint32_t block) {
    const emit_tensor *tensor = &w->tensors[id];
    int64_t buffers = w->program->tensors.items[id].buffers;
    if (buffers > 1)
        emit_line(w, "%s = %s[%s]", tensor->name, tensor->ring, turn_text(w, block, buffers));
}
