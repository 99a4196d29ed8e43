add_layer(base
  SOURCES allocator.c arena.c budget.c buffer.c clock.c host_port.c log.c sharded_lock.c
          status.c ticker.c units.c
  LIBRARIES m Threads::Threads)
