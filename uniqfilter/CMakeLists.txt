add_layer(uniqfilter
  SOURCES change.c declarations.c definition.c filter_spec.c filter_state.c health.c host_counter.c
          hosts_file.c links.c
          local/admin.c local/declared.c local/filter.c local/filter_apply.c local/filter_change.c
          local/filter_journal.c local/filter_recover.c local/filter_save.c local/maintenance.c
          local/open.c local/pages_lost.c local/record.c local/reply_store.c local/snapshots.c local/table.c monitor.c named_snapshots.c
          profile_log.c registry.c site_entry.c site_table.c sites.c snapshot.c times.c transfer.c workspace.c
  USES base canon engines persist
  LIBRARIES Threads::Threads)
