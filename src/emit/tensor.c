/* Names a tensor, and writes what makes it: a call, or for its blocks a list of them. */
#include "emit/writer.h"

#include "bir/region.h"

#include <inttypes.h>
#include <string.h>

/* The tracer calls a tile that no variable holds "tile". What first writes it says more. */
static const char *name_by_origin(const emit_writer *w, const emit_tensor *tensor) {
    const emit_use *first = tensor->uses;
    while (first && first->next)
        first = first->next;
    const bir_attrs *attrs = first ? bir_attrs_of(w->program, first->instr) : NULL;
    if (!attrs || !(attrs->is_expansion || w->program->is_legacy_kernel))
        return "tile";
    switch (first->instr->opcode) {
    case BIR_OP_MEMSET:
        return bir_ins(w->program, first->instr)->value == 1 ? "ones" : "filled";
    case BIR_OP_MATMULT:
        return attrs->is_transpose ? "transposed" : "product";
    case BIR_OP_TENSOR_COPY:
        return "copy";
    case BIR_OP_TENSOR_REDUCE:
        return "reduced";
    case BIR_OP_RECIPROCAL:
        return "inverse";
    default:
        return "tile";
    }
}

void emit_name_tensor(emit_writer *w, uint32_t tensor, uint32_t from, uint32_t until) {
    const bir_tensor *stored = &w->program->tensors.items[tensor];
    const char *wanted = bir_string(w->program, stored->name);
    if (strcmp(wanted, "tile") == 0)
        wanted = name_by_origin(w, &w->tensors[tensor]);
    if (stored->space == BIR_PSUM && !strstr(wanted, "psum") && emit_is_taken(w, wanted, from))
        wanted = emit_format(w, "%s_psum", wanted);
    w->tensors[tensor].name = emit_new_name(w, wanted, from, until);
}

static const char *place_text(emit_writer *w, int64_t place) {
    return emit_format(w, "(%" PRId64 ", %" PRId64 ")", place % TARGET_PARTITIONS,
                       place / TARGET_PARTITIONS);
}

static void write_call(emit_writer *w, const char *before, uint32_t id, const char *address,
                       const char *after) {
    const bir_tensor *from = &w->program->tensors.items[id];
    const emit_tensor *tensor = &w->tensors[id];
    if (from->space == BIR_REGISTER) {
        emit_line(w, "%snisa.register_alloc()%s", before, after);
        return;
    }
    const char *memory = from->space == BIR_SBUF        ? "sbuf"
                         : from->space == BIR_PSUM      ? "psum"
                         : from->output || from->shared ? "shared_hbm"
                                                        : "private_hbm";
    if (!address && from->allocated && from->space != BIR_DRAM)
        address = place_text(w, bir_place_of(from));
    const char *arguments[] = {emit_tuple(w, tensor->shape.sizes, tensor->shape.rank),
                               emit_format(w, "dtype=%s", emit_dtype(w, from->dtype)),
                               emit_format(w, "buffer=nl.%s", memory),
                               address ? emit_format(w, "address=%s", address) : NULL};
    emit_wrapped(w, emit_format(w, "%snl.ndarray(", before), arguments, address ? 4 : 3,
                 emit_format(w, ")%s", after));
}

/* How many places follow one another at even distances before they repeat; 0 if they do not. */
static size_t period_of(const int64_t *places, size_t count) {
    int64_t stride = places[1] - places[0];
    size_t period = 1;
    while (stride && period < count && places[period] - places[period - 1] == stride)
        period++;
    for (size_t i = period; i < count; i++)
        if (places[i] != places[i - period])
            return 0;
    return stride % TARGET_PARTITIONS == 0 ? period : 0;
}

/* Opens a loop over the blocks of a tile that is placed by hand, and gives each one's address. */
static const char *open_places(emit_writer *w, const bir_tensor *tile) {
    size_t count;
    const int64_t *places = bir_list(w->program, tile->places, &count);
    size_t period = period_of(places, count);
    if (period) {
        emit_line(w, "for _block in range(%zu):", count);
        const char *turn = period < count ? emit_format(w, "_block %% %zu", period) : "_block";
        return period == 1
                   ? place_text(w, places[0])
                   : emit_format(w, "(%" PRId64 ", %" PRId64 " + %s * %" PRId64 ")",
                                 places[0] % TARGET_PARTITIONS, places[0] / TARGET_PARTITIONS, turn,
                                 (places[1] - places[0]) / TARGET_PARTITIONS);
    }
    const char **texts = SCRATCH_NEW(&w->working, const char *, count);
    for (size_t i = 0; i < count; i++)
        texts[i] = place_text(w, places[i]);
    emit_wrapped(w, "for _address in [", texts, count, "]:");
    return "_address";
}

void emit_list_of(emit_writer *w, const char *name, uint32_t id, uint32_t count) {
    const bir_tensor *from = &w->program->tensors.items[id];
    const char *address = NULL;
    emit_line(w, "%s = []", name);
    if (from->pinned && from->places)
        address = open_places(w, from);
    else
        emit_line(w, "for _ in range(%u):", count);
    w->indent++;
    write_call(w, emit_format(w, "%s.append(", name), id, address, ")");
    w->indent--;
}

void emit_make_tensor(emit_writer *w, uint32_t id) {
    uint32_t blocks = w->program->tensors.items[id].blocks;
    if (blocks > 1)
        emit_list_of(w, w->tensors[id].name, id, blocks);
    else
        write_call(w, emit_format(w, "%s = ", w->tensors[id].name), id, NULL, "");
}

void emit_pick_tensor(emit_writer *w, const bir_instr *declare) {
    const bir_operand *ins = bir_ins(w->program, declare);
    const emit_tensor *picked = &w->tensors[bir_outs(w->program, declare)->tensor];
    const emit_shape *shape = &picked->shape;
    size_t count = declare->in_count - 1U;
    const char **choices = SCRATCH_NEW(&w->working, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const emit_tensor *choice = &w->tensors[ins[1 + i].tensor];
        bool is_alike = choice->shape.rank == shape->rank &&
                        memcmp(choice->shape.sizes, shape->sizes, sizeof shape->sizes) == 0;
        choices[i] = is_alike ? choice->name
                              : emit_format(w, "%s.reshape(%s)", choice->name,
                                            emit_tuple(w, shape->sizes, shape->rank));
    }
    emit_wrapped(w, emit_format(w, "%s = [", picked->name), choices, count,
                 emit_format(w, "][%s]", emit_expression_text(w, ins->expr)));
}
