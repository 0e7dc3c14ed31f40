/* HLO text from Python, for the inputs that only their framework's own library understands. */
#ifndef TRNTUNE_KERNEL_FRAMEWORK_H
#define TRNTUNE_KERNEL_FRAMEWORK_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

/* Whether the file is what torch.export.save writes. */
bool framework_is_exported_program(const char *path);
bool framework_translate(const char *path, buffer *text, trn_error *error);

/* Saves in `folder` the parameters that such a file holds itself, and appends their paths. */
bool framework_save_weights(const char *path, const char *folder, words *files, trn_error *error);

/* A graph_partitioner. */
bool framework_partition(const char *module, size_t size, const char *format, int64_t devices,
                         buffer *text, trn_error *error);

#endif
