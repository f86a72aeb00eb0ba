/* Crashes in branches of the world, each followed by recovery and an audit. */
#pragma once

/* From now on, at one write to a member in so many or fewer: one branch in
 * which the relay dies, and one in which the members lose power as well. */
void crash_at_writes(unsigned odds);
