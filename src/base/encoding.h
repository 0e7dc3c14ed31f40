/* Tells a text's encoding. */
#ifndef TRNTUNE_BASE_ENCODING_H
#define TRNTUNE_BASE_ENCODING_H

#include <stddef.h>

enum { ENCODING_NAME_SIZE = 16 };

/* The name that iconv knows it by: a form of Unicode, such as "UTF-16LE", or else "CP1252". */
void encoding_of(const char *bytes, size_t size, char name[ENCODING_NAME_SIZE]);

#endif
