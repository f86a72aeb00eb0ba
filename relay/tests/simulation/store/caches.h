/* The caches that a site may have. Each relay gets a new one. */
#pragma once

struct shelf;

/* An argument for the relay: a small cache, whose file is in memory. */
const char *cache_service(void);
struct shelf *new_trusting_shelf(void);
