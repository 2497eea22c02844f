/* A few lines on one function of inspect's document, with all that resumes it. */
#pragma once

#include <jansson.h>

void summary__print(const json_t *function, FILE *out);
