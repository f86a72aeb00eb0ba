/* Local files as disks: see storm_stage_open_file. */
#pragma once

#include "core/stage.h"

/* No request may be open. */
void local_files_close(struct storm_stage *stage);
