/* What the reading of a graph depends on, beside its file. */
#ifndef TRNTUNE_GRAPH_SETTINGS_H
#define TRNTUNE_GRAPH_SETTINGS_H

#include "base/buffer.h"
#include "base/options.h"

/* A parameter's elements, row-major and in its own type; NULL if they differ between ranks. */
typedef struct graph_argument {
    void *data;
    size_t bytes;
} graph_argument;

/* Appends HLO text for one of the `devices` to `text`. `format` is that of `module`. */
typedef bool graph_partitioner(const char *module, size_t size, const char *format, int64_t devices,
                               buffer *text, trn_error *error);

/* A loop whose bound the data decide runs as `arguments` make it, or else `trip_count` times. With
 * neither it is refused. */
typedef struct graph_settings {
    bool has_trip_count;
    int64_t trip_count;
    const graph_argument *arguments;
    size_t argument_count;
    graph_partitioner *partition; /* if NULL, a graph that needs it is refused */
} graph_settings;

bool graph_settings_read(graph_settings *settings, const trn_options *options, trn_error *error);

#endif
