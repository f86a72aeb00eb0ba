/* The command line. */
#pragma once

#include "daemon/config.h"

/* --help and --version print and exit. */
int options_parse(struct config *config, int argc, char **argv,
                  struct storm_error *error);
