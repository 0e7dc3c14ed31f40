/* Tells the format of a graph from its bytes, and runs its reader. */
#include "graph/read.h"

#include "base/decimal.h"
#include "base/numeric.h"
#include "graph/excerpt.h"
#include "graph/hlo/devices.h"
#include "graph/hlo/revised.h"
#include "graph/scanner.h"

#include <ctype.h>
#include <string.h>

/* A protobuf has control characters all over, or at least opens with the tag of its name. Text with
 * a few was damaged on its way here. */
static bool is_binary(graph_context *context) {
    size_t sample = MIN(context->size, 4096), controls = 0;
    const char *first = NULL;
    for (const char *at = context->text; at < context->text + sample; at++)
        if (iscntrl((unsigned char)*at) && !isspace((unsigned char)*at)) {
            first = first ? first : at;
            controls++;
        }
    if (!first || context->text[0] == '\n' || controls > sample / 16)
        return first != NULL;
    context->at = first;
    graph_fail(context, *first == '\x1B'
                            ? "the text has a terminal's colour codes; save it without them"
                            : "the text has a control character");
}

static bool is_stablehlo(graph_context *context) {
    scanner s = scan_start(context, SCAN_MLIR);
    if (scan_accept(&s, "#")) /* an alias such as `#loc1 = ...`, or else a protobuf comment */
        return isalpha((unsigned char)*s.at) && (scan_word(&s, "an alias"), scan_accept(&s, "="));
    return scan_peek(&s) == '"' || scan_keyword(&s, "module") || scan_keyword(&s, "func.func") ||
           scan_keyword(&s, "builtin.module");
}

static bool is_proto_text(graph_context *context) {
    scanner s = scan_start(context, SCAN_PROTO);
    return scan_keyword(&s, "computations") || scan_keyword(&s, "hlo_module") ||
           (scan_at_word(&s) && (scan_word(&s, "a field"), scan_accept(&s, ":")));
}

static bool is_hlo_text(graph_context *context) {
    scanner s = scan_start(context, SCAN_HLO);
    if (scan_keyword(&s, "HloModule") || scan_keyword(&s, "ENTRY") || scan_peek(&s) == '%')
        return true;
    return scan_at_word(&s) && (scan_word(&s, "a name"), scan_accept(&s, "{"));
}

static hlo_module *read_module(graph_context *context) {
    if (strncmp(context->text, "ML\xEFR", 4) == 0)
        graph_fail(context, "this is MLIR bytecode; save the module as text, with .as_text()");
    if (is_binary(context))
        return hlo_read_proto(context);
    if (!is_stablehlo(context))
        graph_keep_module(context, (char *)context->text); /* our own copy */
    if (is_stablehlo(context))
        return hlo_read_stablehlo(context);
    if (is_proto_text(context))
        return hlo_read_proto_text(context);
    if (strncmp(context->text, "IR {", 4) == 0 || strstr(context->text, "## BEGIN_GRAPH\nIR {"))
        graph_fail(context, "this is torch-xla's own IR; save it with XLA_SAVE_TENSORS_FMT=hlo");
    if (is_hlo_text(context))
        return hlo_read_text(context);
    scanner s = scan_start(context, SCAN_HLO);
    if (!scan_peek(&s))
        graph_fail(context, "the file is empty");
    scan_expected(&s, "a graph: HLO text (HloModule ...), HLO protobuf or StableHLO (module ...)");
}

/* From here on, lines count in the partitioner's text. */
static hlo_module *partitioned(graph_context *context, const hlo_module *whole) {
    context->at = NULL;
    if (!context->settings.partition)
        graph_fail(context, "the graph is sharded, and has not been partitioned");
    buffer_clear(&context->work);
    if (!context->settings.partition(context->text, context->size, whole->format,
                                     whole->partition_count, &context->work,
                                     context->guard.error)) {
        (void)error_prefix(context->guard.error, "%s", context->file);
        guard_trip(&context->guard);
    }
    context->size = context->work.size;
    context->text = GRAPH_COPY(context, buffer_text(&context->work), context->size);
    context->file = GRAPH_FORMAT(context, "%s (partitioned)", context->file);
    return hlo_read_text(context);
}

static graph *graph_of(graph_context *context, hlo_module *module) {
    hlo_shardings ends;
    bool is_revised = hlo_is_read_otherwise_than_at_first(module);
    if (!hlo_settle_devices(module, &ends) &&
        !hlo_settle_devices(module = partitioned(context, module), &ends))
        graph_fail(context, "XLA has left the graph sharded");
    graph *g = hlo_flatten(module);
    hlo_mark_devices(module, ends, g);
    g->is_revised = is_revised;
    return g;
}

static graph *read_guarded(graph_context *context, hlo_reader *reader, const char *bytes) {
    if (GUARD_TRIPPED(&context->guard))
        return NULL;
    context->text = GRAPH_COPY(context, context->size ? bytes : "", context->size);
    return graph_of(context, reader(context));
}

static graph *read_in(graph_context context, hlo_reader *reader, const char *bytes) {
    /* The host program may have chosen a locale whose numbers have decimal commas. */
    locale_t before = decimal_enter_c_locale();
    graph *g = read_guarded(&context, reader, bytes);
    graph_context_free(&context);
    decimal_leave_c_locale(before);
    return g;
}

graph *graph_read_with(hlo_reader *reader, const char *file, const char *bytes, size_t size,
                       trn_error *error) {
    return read_in((graph_context){.file = file, .size = size, .guard.error = error}, reader,
                   bytes);
}

graph *graph_read(const char *file, const char *bytes, size_t size, graph_settings settings,
                  trn_error *error) {
    return read_in(
        (graph_context){.file = file, .size = size, .settings = settings, .guard.error = error},
        read_module, bytes);
}
