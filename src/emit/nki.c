/* The outline of kernel.py: its header, constants, signature and results. */
#include "emit/nki.h"

#include "base/numeric.h"
#include "base/path.h"
#include "bir/element.h"
#include "emit/writer.h"
#include "loop/range.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    emit_writer *w;
    uint32_t *inputs, *outputs;
    uint32_t input_count, output_count;
    const char **constants; /* by tensor: the name of its NumPy array */
} outline;

static const bir_tensor *stored(const emit_writer *w, uint32_t tensor) {
    return &w->program->tensors.items[tensor];
}

/* NumPy has no bfloat16 or 8-bit floats, so those are written as their bits. */
static bir_dtype numpy_dtype(bir_dtype dtype) {
    if (bir_dtype_is_integer(dtype) || dtype == BIR_FLOAT32 || dtype == BIR_FLOAT16)
        return dtype;
    uint32_t bytes = bir_dtypes[dtype].bytes;
    return bytes == 1 ? BIR_UINT8 : bytes == 2 ? BIR_UINT16 : BIR_UINT32;
}

/* Whether it is a square matrix with one value on its diagonal, and else zeroes. */
static bool is_diagonal(const emit_shape *shape, const double *values, size_t count) {
    size_t side = (size_t)shape->sizes[0];
    if (shape->rank != 2 || side < 2 || count != side * side)
        return false;
    for (size_t i = 0; i < count; i++)
        if (i % (side + 1) ? values[i] != 0 || signbit(values[i]) : values[i] != values[0])
            return false;
    return values[0] > 0 && isfinite(values[0]);
}

static const char *write_constant(emit_writer *w, uint32_t id) {
    const bir_tensor *from = stored(w, id);
    const emit_tensor *tensor = &w->tensors[id];
    bir_dtype dtype = numpy_dtype(from->dtype);
    size_t count = intern_size(&w->program->data, from->contents) / bir_dtypes[dtype].bytes;
    double *values = ARENA_NEW(&w->memory, double, count);
    const char **texts = ARENA_NEW(&w->memory, const char *, count);
    if (!values || !texts) {
        emit_fail(w, "out of memory");
        return "";
    }
    bir_elements_decode(dtype, intern_bytes(&w->program->data, from->contents), count, values);
    const char *name = emit_new_name(w, emit_format(w, "%s_values", tensor->name), 0, BIR_NONE);
    buffer_add(w->out, "\n");
    if (is_diagonal(&tensor->shape, values, count)) {
        emit_line(w, "%s = (np.eye(%" PRId64 ") * %s).astype(np.%s)", name, tensor->shape.sizes[0],
                  emit_number(w, values[0], dtype), bir_dtypes[dtype].name);
        return name;
    }
    for (size_t i = 0; i < count; i++)
        texts[i] = emit_number(w, values[i], dtype);
    emit_wrapped(w, emit_format(w, "%s = np.array([", name), texts, count,
                 emit_format(w, "], dtype=np.%s).reshape(%s)", bir_dtypes[dtype].name,
                             emit_tuple(w, tensor->shape.sizes, tensor->shape.rank)));
    return name;
}

/* "bf16[128,512]" */
static const char *signature(emit_writer *w, uint32_t id) {
    const char *sizes = "";
    for (int d = 0; d < w->tensors[id].shape.rank; d++)
        sizes = emit_format(w, "%s%s%" PRId64, sizes, d ? "," : "", w->tensors[id].shape.sizes[d]);
    const bir_dtype_info *type = &bir_dtypes[emit_narrowed(stored(w, id)->dtype)];
    return emit_format(w, "%s[%s]", type->class == BIR_CLASS_PACKED ? type->name : type->short_name,
                       sizes);
}

static bool is_constant(const bir_tensor *tensor) {
    return tensor->space == BIR_DRAM && tensor->contents;
}

static bool has_two_cores(const bir_program *program) {
    return program->instrs.count && emit_is_core_loop(program, program->instrs.items);
}

/* The docstring is raw, so that the command can be copied from the file as it stands. */
static void write_command(outline *o) {
    emit_writer *w = o->w;
    const bir_program *program = w->program;
    buffer_format(w->out, "    trntune sim kernel.py::kernel --target %s%s", program->target->name,
                  has_two_cores(program) ? " --grid 2" : "");
    int64_t trips = 0;
    VEC_FOREACH (body, &program->blocks) {
        const bir_instr *loop =
            body->owner == BIR_NONE ? NULL : &program->instrs.items[body->owner];
        for (int i = 0; loop && i < loop->in_count; i++)
            if (bir_ins(program, loop)[i].kind == BIR_ACCESS)
                trips = MAX(trips, MAX(loop_fixed_trips(program, body), 1));
    }
    if (trips)
        buffer_format(w->out, " --trip-count %" PRId64, trips);
    for (uint32_t i = 0; i < o->input_count; i++)
        buffer_format(w->out, "%s--arg '%s'", i % 3 ? " " : " \\\n        ",
                      signature(w, o->inputs[i]));
}

static void write_header(outline *o, const char *origin) {
    emit_writer *w = o->w;
    const bir_program *program = w->program;
    emit_line(w, "r\"\"\"%s as an NKI kernel for %s %s NeuronCore%s, written by trntune.\n",
              emit_plain(w, path_name(origin)), has_two_cores(program) ? "two" : "one",
              program->target->name, has_two_cores(program) ? "s" : "");
    if (has_two_cores(program))
        emit_line(w, "Launch it as kernel[2](...).");
    bool is_narrowed = false, is_paired = false, has_ocp_type = false;
    VEC_FOREACH (tensor, &program->tensors) {
        bool has_pairs = w->tensors[tensor - program->tensors.items].is_paired;
        is_paired |= has_pairs;
        is_narrowed |= !has_pairs && emit_narrowed(tensor->dtype) != tensor->dtype;
        has_ocp_type |= tensor->dtype == BIR_FLOAT8_E4M3FN;
    }
    if (has_ocp_type && !program->target->microscaling)
        emit_line(w, "This chip lacks float8_e4m3fn. Put in float8_e4m3, whose range ends at 240.");
    if (is_narrowed)
        emit_line(w, "A 64-bit result whose values fit 32 bits is returned in those.");
    if (is_paired)
        emit_line(
            w, "NKI has no 64-bit integers: a last dimension of 2 holds their words, low first.");
    emit_line(
        w, "It has been checked in simulation, and not on a chip. To predict it after an edit:\n");
    write_command(o);
    emit_line(w, "\n\"\"\"\n\nimport nki");
    bool has_collective = false, has_constant = false;
    VEC_FOREACH (instr, &program->instrs) {
        const bir_attrs *attrs = bir_attrs_of(program, instr);
        has_collective |= (instr->opcode == BIR_OP_COLLECTIVE_COMPUTE && !attrs->is_local) ||
                          (instr->opcode == BIR_OP_REGISTER_MOVE && attrs->number);
    }
    VEC_FOREACH (tensor, &program->tensors)
        has_constant |= is_constant(tensor);
    if (has_collective)
        emit_line(w, "import nki.collectives as ncc");
    emit_line(w, "import nki.isa as nisa\nimport nki.language as nl");
    if (has_constant)
        emit_line(w, "import numpy as np");
}

/* Those that last through the whole kernel: all in HBM, and tiles that are never declared. */
static bool is_global(const emit_writer *w, uint32_t id) {
    const bir_tensor *from = stored(w, id);
    return from->input || from->output ||
           (w->tensors[id].uses && w->tensors[id].declared_at == BIR_NONE);
}

static void name_globals(outline *o) {
    emit_writer *w = o->w;
    for (uint32_t id = 0; id < w->program->tensors.count; id++) {
        const bir_tensor *from = stored(w, id);
        if (is_global(w, id))
            emit_name_tensor(w, id, 0, BIR_NONE);
        if (from->input) {
            o->inputs[from->input - 1] = id;
            o->input_count++;
            w->is_mentioned[bir_source_at(w->program, from->source)->label] = true;
        }
        if (from->output) {
            o->outputs[from->output - 1] = id;
            o->output_count++;
        }
    }
}

static void write_names(emit_writer *w, const char *open, const uint32_t *ids, uint32_t count,
                        const char *close) {
    const char **names = ARENA_NEW(&w->memory, const char *, count);
    if (!names) {
        emit_fail(w, "out of memory");
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        names[i] = w->tensors[ids[i]].name;
    emit_wrapped(w, open, names, count, close);
}

static void write_globals(outline *o) {
    emit_writer *w = o->w;
    for (uint32_t id = 0; id < w->program->tensors.count; id++) {
        const bir_tensor *from = stored(w, id);
        const char *name = w->tensors[id].name;
        if (o->constants[id] && numpy_dtype(from->dtype) != from->dtype)
            emit_line(w, "%s = nl.shared_constant(%s).view(%s)", name, o->constants[id],
                      emit_dtype(w, from->dtype));
        else if (o->constants[id])
            emit_line(w, "%s = nl.shared_constant(%s)", name, o->constants[id]);
        else if (is_global(w, id) && !from->input)
            emit_make_tensor(w, id);
    }
}

static void write_file(outline *o, const char *origin) {
    emit_writer *w = o->w;
    name_globals(o);
    write_header(o, origin);
    for (uint32_t id = 0; id < w->program->tensors.count; id++)
        if (is_constant(stored(w, id)) && is_global(w, id))
            o->constants[id] = write_constant(w, id);
    emit_line(w, "\n\n@nki.jit");
    write_names(w, "def kernel(", o->inputs, o->input_count, "):");
    w->indent++;
    write_globals(o);
    emit_bias_tiles(w);
    emit_block(w, 0);
    buffer_add(w->out, "\n");
    bool several = o->output_count != 1;
    write_names(w, several ? "return (" : "return ", o->outputs, o->output_count,
                several ? ")" : "");
}

static void write_guarded(outline *o, const char *origin, error_guard *guard) {
    if (GUARD_TRIPPED(guard)) {
        o->w->failed = true;
        return;
    }
    emit_survey(o->w);
    if (!o->w->failed)
        write_file(o, origin);
}

static bool write_prepared(const bir_program *loops, const char *origin, buffer *out,
                           trn_error *error) {
    error_guard guard = {.error = error};
    emit_writer w = {.program = loops, .out = out, .error = error};
    w.lasting.guard = w.working.guard = &guard;
    size_t tensors = loops->tensors.count;
    outline o = {.w = &w,
                 .inputs = ARENA_NEW(&w.memory, uint32_t, tensors),
                 .outputs = ARENA_NEW(&w.memory, uint32_t, tensors),
                 .constants = ARENA_NEW(&w.memory, const char *, tensors)};
    if (!o.inputs || !o.outputs || !o.constants)
        emit_fail(&w, "out of memory");
    else
        write_guarded(&o, origin, &guard);
    if (out->failed)
        emit_fail(&w, "out of memory");
    intern_free(&w.names);
    VEC_FREE(&w.name_taken_until);
    arena_free(&w.memory);
    scratch_free(&w.lasting);
    scratch_free(&w.working);
    return !w.failed;
}

bool emit_nki(const bir_program *loops, const char *origin, buffer *out, trn_error *error) {
    bir_program *prepared = bir_program_clone(loops);
    bool ok = (prepared || error_no_memory(error)) &&
              ((loops->target && loops->functions.count) ||
               error_set(error, "it must have a function, and be for a known chip")) &&
              emit_prepare(prepared, error) && write_prepared(prepared, origin, out, error);
    bir_program_free(prepared);
    return ok || error_prefix(error, "cannot write the program as NKI");
}
