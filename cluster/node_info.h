// The section that the module adds to INFO: what a front end has to know about a node, and cannot
// learn from the node's own commands without an administrator's rights.
#pragma once

#define INFO_SECTION "alreadyseen"

// The module's MODULE_VERSION.
#define INFO_VERSION "version"
// The kernel's, so the same for all containers on one machine.
#define INFO_BOOT_ID "boot_id"
// IP:PORT of each replica that the cluster has for this node, connected or not, with commas
// between.
#define INFO_REPLICAS "replicas"
// Absent unless the node has been promoted since it started.
#define INFO_PROMOTED_MS_AGO "promoted_ms_ago"

// A field's name as INFO shows it.
#define INFO_FIELD(name) INFO_SECTION "_" INFO_##name
