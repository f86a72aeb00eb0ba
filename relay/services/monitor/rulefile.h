/* Rule files; see doc/source/user/monitor.rst. */
#pragma once

#include "rules.h"

#define RULE_FILE_MAX_SIZE 65536

/* Fills rules, which are empty. Free them even if this fails. text is altered,
 * and has a NUL after its length. An error begins with "line N". */
int rule_file_parse(struct rules *rules, char *text, size_t length,
                    struct storm_error *error);
/* Likewise, but it blocks, and an error names the file. */
int rule_file_read(struct rules *rules, const char *path,
                   struct storm_error *error);
