/* The life of a store, as episodes. None asks more than its parity covers. */
#pragma once

/* Chooses a site, formats it and serves it. */
void workload_begin(void);
/* Lets the tenant loose, and has one thing happen meanwhile. */
void workload_episode(void);
/* As many episodes as it takes to snapshot, clone, rebuild and collect. */
void workload_tour(void);
/* Heals and audits the store, and then ruins it, or empties and erases it. */
void workload_end(void);
