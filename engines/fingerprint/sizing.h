// How large a fingerprint engine's shards are at first, and at each step of growth.
//
// A shard's sizes follow from its settings and its place alone, and on one thread it takes a step
// only when its entries do not fit. So a replica arrives at the same sizes, a replay of the journal
// in another order at none that are larger, and whatever ran within a limit loads within it again.
//
// That must hold across an upgrade too. So no size may ever be dropped from the sequence, and none
// added to a partition's, whose replicas make only as many allocations as their master did.
#pragma once

#include "engines/fingerprint/cuckoo.h"

// `capacity` counts the hashes that have one value in their top `bits` bits.
uint32_t first_depth(uint64_t capacity, uint32_t bits);
// The shape of the shard that starts at `start`, among those of first_depth.
Cuckoo first_shape(const EngineSpec *spec, uint32_t bits, uint64_t start);
uint64_t first_bytes(const EngineSpec *spec, uint32_t bits);

// The next size up. If it is one bit deeper, the shard becomes two of that shape. It has no buckets
// if there is no next size.
Cuckoo next_shape(const EngineSpec *spec, uint32_t bits, const Cuckoo *table, uint64_t start);

EnginePlan fingerprint_plan(const EngineSpec *spec, uint64_t uris);
uint64_t fingerprint_most_uris(const EngineSpec *spec, uint64_t bytes);
