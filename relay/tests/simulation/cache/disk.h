/* The cache's local disk, and what can happen to it. */
#pragma once

/* From now on it works, is full, fails, is slow, hangs, or drops writes. */
void disk_change_health(void);
void disk_cure(void);
/* Truncates the file, scribbles on it, or puts it back as it once was. */
void disk_tamper(void);
