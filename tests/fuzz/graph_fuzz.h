/* What the graph readers' fuzz targets check beyond memory safety: a graph that was accepted is in
 * normal form, so printing it and reading it back gives the same graph. */
#ifndef TRNTUNE_TESTS_FUZZ_GRAPH_FUZZ_H
#define TRNTUNE_TESTS_FUZZ_GRAPH_FUZZ_H

#include "graph/checkpoint.h"
#include "graph/hlo/module.h"

#include <stdio.h>
#include <string.h>

static inline int fuzz_graph_reader(hlo_reader *reader, const uint8_t *bytes, size_t size) {
    trn_error error = {0};
    graph *g = graph_read_with(reader, "input", (const char *)bytes, size, &error);
    if (!g)
        return 0;
    char *text = graph_to_text(g, &error);
    graph *again =
        text ? graph_read_with(hlo_read_text, "again", text, strlen(text), &error) : NULL;
    if (!again || again->fingerprint != g->fingerprint) {
        fprintf(stderr, "%s\nreads back differently: %s\n", text, error.message);
        abort();
    }
    graph_free(again);
    free(text);
    graph_free(g);
    return 0;
}

#endif
