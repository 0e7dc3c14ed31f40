/* Names a tensor, and writes the call that makes it. */
#include "emit/writer.h"

void emit_name_tensor(emit_writer *w, uint32_t tensor, uint32_t from, uint32_t until) {
    const char *wanted = bir_string(w->program, w->program->tensors.items[tensor].name);
    w->tensors[tensor].name = emit_new_name(w, wanted, from, until);
}

void emit_ndarray(emit_writer *w, const char *before, uint32_t id, const char *after) {
    const bir_tensor *from = &w->program->tensors.items[id];
    const emit_tensor *tensor = &w->tensors[id];
    const char *memory = from->space == BIR_SBUF   ? "sbuf"
                         : from->space == BIR_PSUM ? "psum"
                         : from->output            ? "shared_hbm"
                                                   : "private_hbm";
    const char *arguments[] = {emit_tuple(w, tensor->shape.sizes, tensor->shape.rank),
                               emit_format(w, "dtype=%s", emit_dtype(w, from->dtype)),
                               emit_format(w, "buffer=nl.%s", memory)};
    emit_wrapped(w, emit_format(w, "%snl.ndarray(", before), arguments, 3,
                 emit_format(w, ")%s", after));
}
