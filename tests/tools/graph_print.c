/* Prints the graph that the reader makes of a file, after its fingerprint: tool_graph_print FILE */
#include "base/input.h"
#include "graph/checkpoint.h"
#include "graph/read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE\n", argv[0]);
        return 2;
    }
    trn_error error;
    buffer bytes = {0};
    graph *g = input_read_file(argv[1], &bytes, &error)
                   ? graph_read(argv[1], bytes.data, bytes.size, (graph_settings){0}, &error)
                   : NULL;
    char *text = g ? graph_to_text(g, &error) : NULL;
    if (text)
        printf("// %016" PRIx64 "\n%s", g->fingerprint, text);
    else
        fprintf(stderr, "%s\n", error.message);
    int status = text ? 0 : 1;
    free(text);
    graph_free(g);
    buffer_free(&bytes);
    return status;
}
