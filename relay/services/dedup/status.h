#pragma once

#include "service.h"

void dedup_status(void *self, struct storm_report *report);
