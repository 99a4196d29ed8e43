// The hosts command.
#include "cli/client/addresses.h"
#include "cli/client/client_options.h"
#include "cli/commands/command.h"
#include "cli/io/output.h"
#include "server/wire/messages.h"
#include "uniqfilter/host_counter.h"

typedef struct {
    const char *filter;
    uint32_t limit;
    bool json;
    ClientSettings client;
} HostsOptions;

// Adds one server's list to `sum`, which has room for it.
static Status ask_server(const HostsOptions *options, const char *address, Arena *arena,
                         HostList *sum, Error *error) {
    ClientSettings settings = options->client;
    settings.address = address;
    Client *client;
    TRY(client_open(&settings, &client, error));
    Alreadyseen__V1__FilterName name = ALREADYSEEN__V1__FILTER_NAME__INIT;
    name.filter = (char *)options->filter;
    Alreadyseen__V1__HostList *reply;
    const Status status =
        client_call(client, ADMIN_METHOD("TopHosts"), &name.base,
                    &alreadyseen__v1__host_list__descriptor, arena, &reply, error);
    client_close(client);
    TRY(status);
    for (size_t i = 0; i < MIN(reply->n_hosts, (size_t)HOST_LIST_MAX); i++) {
        sum->hosts[sum->count++] = (HostCount){reply->hosts[i]->host, reply->hosts[i]->new_uris};
    }
    sum->new_uris += reply->new_uris;
    sum->seconds = MAX(sum->seconds, reply->seconds);
    sum->is_one_front_end = reply->one_front_end;
    return STATUS_OK;
}

// Each front end of a cluster has counts of its own, so every address is asked.
static Status ask_servers(const HostsOptions *options, Arena *arena, HostList *sum, Error *error) {
    Addresses addresses;
    TRY(addresses_parse(options->client.address, arena, &addresses, error));
    *sum = (HostList){
        .hosts = arena_allocate(arena, addresses.count * HOST_LIST_MAX * sizeof(HostCount))};
    if (!sum->hosts) {
        return error_no_memory(error);
    }
    size_t answers = 0;
    Status status = STATUS_OK;
    for (size_t i = 0; i < addresses.count; i++) {
        status = ask_server(options, addresses.all[i].name, arena, sum, error);
        answers += status == STATUS_OK;
        if (status != STATUS_OK && addresses.count > 1) {
            fprintf(stderr, "warning: %s is left out: ", addresses.all[i].name);
            print_safely(stderr, error->text);
        }
    }
    if (sum->is_one_front_end && addresses.count == 1) {
        fputs("These are the counts of one front end. To add up a whole cluster, give --address "
              "all its front ends, with commas between.\n",
              stderr);
    }
    host_list_rank(sum);
    return answers > 0 ? STATUS_OK : status;
}

static double share_of(const HostList *list, size_t index) {
    return (double)list->hosts[index].new_uris / (double)MAX(list->new_uris, 1);
}

static json_t *hosts_to_json(const HostList *list) {
    json_t *hosts = json_array();
    for (size_t i = 0; i < list->count; i++) {
        hosts = json_appended(hosts, json_pack("{so sI sf}", "host", json_text(list->hosts[i].host),
                                               "new_uris", (json_int_t)list->hosts[i].new_uris,
                                               "share", share_of(list, i)));
    }
    return json_pack("{sI sI so}", "new_uris", (json_int_t)list->new_uris, "seconds",
                     (json_int_t)list->seconds, "hosts", hosts);
}

static Status print_hosts(const HostList *list, Error *error) {
    if (list->new_uris == 0) {
        puts("No new URLs have come lately.");
        return STATUS_OK;
    }
    printf("About %s in the last %s.\n", format_amount(list->new_uris, "new URL").text,
           format_duration(MAX(list->seconds, 1) * 1000).text);
    Buffer rows = {0};
    buffer_format(&rows, "HOST\tNEW URLS\tSHARE\n");
    for (size_t i = 0; i < list->count; i++) {
        append_printable(&rows, list->hosts[i].host);
        buffer_format(&rows, "\t%s\t%.1f%%\n", format_count(list->hosts[i].new_uris).text,
                      100 * share_of(list, i));
    }
    return print_table(&rows, "lrr", error);
}

static Status run_hosts(Invocation *invocation, Error *error) {
    const HostsOptions *options = invocation->options;
    HostList list;
    TRY(ask_servers(options, invocation->arena, &list, error));
    list.count = MIN(list.count, options->limit);
    return options->json ? print_json(hosts_to_json(&list), error) : print_hosts(&list, error);
}

static const Option FLAGS[] = {
    {"filter", &text_type, FIELD(HostsOptions, filter), "The name of the filter",
     .placeholder = "NAME", .fallback = "default"},
    {"limit", &count_type, FIELD(HostsOptions, limit), "How many hosts to list", .fallback = "10",
     .min = 1, .max = HOST_LIST_MAX},
    {"json", &switch_type, FIELD(HostsOptions, json), .help = "Print JSON"},
};
static const OptionGroup flags = OPTION_GROUP("Flags", FLAGS);

const Command hosts_command = {
    .name = "hosts",
    .summary = "List the hosts that bring the most new URLs",
    .description = "Lists the hosts that brought the most new URLs in the last 10 to 20 minutes, "
                   "which is how a crawler trap shows. The counts are estimates. Given several "
                   "addresses, such as the front ends of a cluster, it adds up their counts.",
    .example = "alreadyseen hosts\nalreadyseen hosts --filter news --limit 3 --json",
    .options_size = sizeof(HostsOptions),
    .groups = {{.group = &flags}, CLIENT_OPTIONS(HostsOptions, client)},
    .run = run_hosts,
};
