// What a server sets up for the whole process: gRPC, its log, malloc and the open-file limit.
#pragma once

#include "base/log.h"
#include "base/status.h"

// `logger` is borrowed until runtime_stop, which is needed only after a success.
Status runtime_start(unsigned threads, Logger *logger, Error *error);
void runtime_stop(void);
