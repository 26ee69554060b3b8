/* Keeping pinned pages out of the way of a queue's ring (engine/ring.h). */
#pragma once

#include "engine/ring.h"

extern const struct ring_keeper pinned_pages_keeper;
