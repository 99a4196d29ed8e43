// The module's section of INFO.
#include "cluster/module/info.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "cluster/node_info.h"
#include "cluster/protocol.h"

// Globals, because the host's callbacks carry no context. Only its main thread uses them.
static char boot_id[40];
static int64_t promoted_ms; // 0 if it has not been.

static int64_t now_ms(void) {
    Clock clock = system_clock();
    return clock_monotonic_ms(&clock);
}

static void on_role_change(HostContext *context, HostEvent event, uint64_t role, void *data) {
    (void)context, (void)event, (void)data;
    promoted_ms = role == HOST_NOW_MASTER ? now_ms() : promoted_ms;
}

static void list_replicas(Buffer *out) {
    size_t count = 0;
    char **ids = host.GetClusterNodesList(NULL, &count);
    for (size_t i = 0; ids && i < count; i++) {
        // The host lists ids without a NUL, and yet looks them up with strlen.
        char id[HOST_NODE_ID_BYTES + 1] = {0};
        memcpy(id, ids[i], HOST_NODE_ID_BYTES);
        char ip[HOST_IP_BYTES];
        char master[HOST_NODE_ID_BYTES];
        int port;
        if (host.GetClusterNodeInfo(NULL, id, ip, master, &port, NULL) == HOST_OK &&
            memcmp(master, host.GetMyClusterID(), sizeof master) == 0) {
            buffer_format(out, "%s%s:%d", out->size > 0 ? "," : "", ip, port);
        }
    }
    host.FreeClusterNodesList(ids);
    buffer_append(out, "", 1);
}

static void write_section(HostInfo *info, int is_for_crash_report) {
    if (is_for_crash_report || host.InfoAddSection(info, "") != HOST_OK) {
        return;
    }
    Buffer replicas = {0};
    list_replicas(&replicas);
    host.InfoAddFieldLongLong(info, INFO_VERSION, MODULE_VERSION);
    host.InfoAddFieldCString(info, INFO_BOOT_ID, boot_id);
    // A replica with no address is waited for in vain, which is the safe side.
    host.InfoAddFieldCString(info, INFO_REPLICAS, replicas.failed ? "?" : replicas.data);
    buffer_free(&replicas);
    if (promoted_ms != 0) {
        host.InfoAddFieldLongLong(info, INFO_PROMOTED_MS_AGO, now_ms() - promoted_ms);
    }
}

bool info_register(HostContext *context) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        boot_id[fscanf(file, "%39s", boot_id) == 1 ? sizeof boot_id - 1 : 0] = '\0';
        fclose(file);
    }
    return host.RegisterInfoFunc(context, write_section) == HOST_OK &&
           host.SubscribeToServerEvent(context, HOST_ROLE_CHANGED, on_role_change) == HOST_OK;
}
